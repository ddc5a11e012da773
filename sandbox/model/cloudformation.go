package model

import (
	"context"
	"encoding/xml"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/hotshard/hotshard/sandbox/wire"
)

// SetStack makes CloudFormation's DescribeStacks report a stack with these outputs.
func (s *Sandbox) SetStack(name string, outputs map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stacks[name] = maps.Clone(outputs)
}

func (s *Sandbox) cloudFormation() service {
	return service{"cloudformation", wire.Operations{"DescribeStacks": s.describeStacks}, queryProtocol}
}

type describeStacksResponse struct {
	XMLName xml.Name         `xml:"DescribeStacksResponse"`
	Stacks  []describedStack `xml:"DescribeStacksResult>Stacks>member"`
}

type describedStack struct {
	StackName   string
	StackStatus string
	Outputs     []stackOutput `xml:"Outputs>member"`
}

type stackOutput struct{ OutputKey, OutputValue string }

func (s *Sandbox) describeStacks(_ context.Context, body []byte) (any, error) {
	form, _ := url.ParseQuery(string(body)) // queryAction has parsed it before
	s.mu.Lock()
	defer s.mu.Unlock()
	names := slices.Sorted(maps.Keys(s.stacks))
	if name := form.Get("StackName"); name != "" {
		if !slices.Contains(names, name) {
			return nil, wire.Errorf("ValidationError", "Stack with id %s does not exist", name)
		}
		names = []string{name}
	}
	var out describeStacksResponse
	for _, name := range names {
		stack := describedStack{StackName: name, StackStatus: "CREATE_COMPLETE"}
		for _, key := range slices.Sorted(maps.Keys(s.stacks[name])) {
			stack.Outputs = append(stack.Outputs, stackOutput{key, s.stacks[name][key]})
		}
		out.Stacks = append(out.Stacks, stack)
	}
	return out, nil
}

// queryAction returns the action of a request in the query protocol.
func queryAction(r *http.Request, body []byte) (action string, ok bool) {
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		return "", false
	}
	form, err := url.ParseQuery(string(body))
	return form.Get("Action"), err == nil
}

func queryProtocol(out any, refusal *wire.Error) (rep reply, err error) {
	rep = reply{status: http.StatusOK, header: http.Header{"Content-Type": {"text/xml"}}}
	if refusal != nil {
		rep.status = refusal.Status
		out = struct {
			XMLName xml.Name `xml:"ErrorResponse"`
			Code    string   `xml:"Error>Code"`
			Message string   `xml:"Error>Message"`
		}{Code: refusal.Code, Message: refusal.Message}
	}
	rep.body, err = xml.Marshal(out)
	return rep, err
}
