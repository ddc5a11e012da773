package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hotshard/hotshard/internal/service/app"
)

// hidden marks an argument that the flag parser must not see as a flag. No real
// argument can hold it.
const hidden = "\x00"

var negativeNumber = regexp.MustCompile(`^-[0-9.]`)

var hostAndPort = regexp.MustCompile(`^(localhost|[\d.]{7,}|\[[\da-fA-F:]+\]):\d+$`)

// joinLocalAddress lets --local take its address after a space. The flag parser
// allows that only for flags that always have a value.
func joinLocalAddress(args []string) []string {
	i := slices.Index(args, "--local")
	if i < 0 || i+1 == len(args) || !hostAndPort.MatchString(args[i+1]) || slices.Contains(args[:i], "--") {
		return args
	}
	return slices.Concat(args[:i], []string{"--local=" + args[i+1]}, args[i+2:])
}

// hideNegativeNumbers lets "counter add visits -5" work as it reads. It
// needs to find the command, and so first joins --local to its address.
func hideNegativeNumbers(root *cobra.Command, args []string) []string {
	args = joinLocalAddress(args)
	cmd, _, err := root.Find(args)
	if err != nil {
		return args
	}
	args = slices.Clone(args)
	for i := 1; i < len(args); i++ {
		name, afterFlag := strings.CutPrefix(args[i-1], "--")
		flag := cmd.Flag(name)
		isValue := afterFlag && flag != nil && flag.NoOptDefVal == ""
		if !isValue && negativeNumber.MatchString(args[i]) {
			args[i] = hidden + args[i]
		}
	}
	return args
}

func unhide(args []string) []string {
	for i, arg := range args {
		args[i] = strings.TrimPrefix(arg, hidden)
	}
	return args
}

func wholeNumber(name, text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, wrongCall("%s is %.40q; it must be a whole number that fits in 64 bits", name, text)
	}
	return n, nil
}

// durationFlag is a length of time above zero, in which days are allowed.
type durationFlag struct{ time.Duration }

func (d *durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string {
	if d.Duration == 0 {
		return ""
	}
	return d.Duration.String()
}

func (d *durationFlag) Set(text string) (err error) {
	d.Duration, err = app.ParseDuration(text)
	return err
}

// choice adds a flag that takes one of a few words.
func choice(cmd *cobra.Command, persistent bool, value *string, name, usage string, words ...string) {
	flags := cmd.Flags()
	if persistent {
		flags = cmd.PersistentFlags()
	}
	flags.Var(choiceFlag{value, words}, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

type choiceFlag struct {
	value *string
	words []string
}

func (c choiceFlag) Type() string   { return strings.Join(c.words, "|") }
func (c choiceFlag) String() string { return *c.value }

func (c choiceFlag) Set(text string) error {
	if *c.value = strings.ToLower(text); !slices.Contains(c.words, *c.value) {
		return wrongCall("it must be %s", strings.Join(c.words, ", "))
	}
	return nil
}

// showUsageOnWrongArguments replaces cobra's count of arguments with their names.
func showUsageOnWrongArguments(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		showUsageOnWrongArguments(child)
	}
	if check := cmd.Args; check != nil && !cmd.HasSubCommands() {
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if check(cmd, args) != nil {
				return wrongCall("the arguments are %q, but the usage is: %s", unhide(args), cmd.UseLine())
			}
			return nil
		}
	}
}
