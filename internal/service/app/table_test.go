package app_test

import (
	"cmp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/hotshard/hotshard"
	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/sandbox/stack"
)

// leastInTemplate holds the lower bounds that AWS, not hotshard, sets.
var leastInTemplate = map[app.Setting]int{
	app.Writers: 2, // Lambda's least MaximumConcurrency
}

func TestTheTemplateAgreesWithTheTable(t *testing.T) {
	var template struct {
		Parameters map[string]struct {
			Default string `yaml:"Default"`
			Min     int    `yaml:"MinValue"`
			Max     int    `yaml:"MaxValue"`
		} `yaml:"Parameters"`
		Outputs map[string]yaml.Node `yaml:"Outputs"`
	}
	if err := yaml.Unmarshal([]byte(hotshard.Template()), &template); err != nil {
		t.Fatal(err)
	}
	for setting, spec := range app.Table {
		name := setting.Output()
		parameter, isParameter := template.Parameters[name]
		// That parameter says what kind of stream to make, and the setting is its name.
		isParameter = isParameter && setting != app.TelemetryStream
		if isParameter != spec.Parameter {
			t.Errorf("%s: the table says Parameter=%v, and the template disagrees", name, spec.Parameter)
		}
		if !isParameter {
			continue
		}
		least := cmp.Or(leastInTemplate[setting], spec.Min)
		if parameter.Default != spec.Default || parameter.Min != least || parameter.Max != spec.Max {
			t.Errorf("%s is %+v in the template, and %+v in the table", name, parameter, spec)
		}
		if _, isOutput := template.Outputs[name]; !isOutput {
			t.Errorf("%s is not an output, so --stack cannot read it", name)
		}
		if !strings.Contains(hotshard.Template(), setting.Variable()+": !Ref "+name+"\n") {
			t.Errorf("no function is given %s", setting.Variable())
		}
	}
}

func TestEveryVariableOfTheFunctionsIsInTheTable(t *testing.T) {
	known := map[string]bool{app.Role.Variable(): true}
	for setting := range app.Table {
		known[setting.Variable()] = true
	}
	deployed, err := stack.Load(stack.Config{})
	if err != nil {
		t.Fatal(err)
	}
	for id, function := range deployed.Functions {
		for variable := range function.Environment {
			if strings.HasPrefix(variable, "HOTSHARD_") && !known[variable] {
				t.Errorf("%s is given %s, which nothing reads", id, variable)
			}
		}
	}
}
