package template

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

var (
	// loopVariable matches the innermost of ${Queue${Name}.Arn}.
	loopVariable    = regexp.MustCompile(`[$&]\{[^$&{}]*\}`)
	notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

// fillIn replaces ${X} with the variable X, and &{X} with its letters and digits. It leaves other names alone.
func (e *expander) fillIn(at Value, pattern string, variables map[string]Value) (string, error) {
	if err := e.spend(at, len(pattern)); err != nil {
		return "", err
	}
	if len(variables) == 0 {
		return pattern, nil
	}
	var tooLarge error
	filled := loopVariable.ReplaceAllStringFunc(pattern, func(match string) string {
		variable, known := variables[match[2:len(match)-1]]
		if !known || tooLarge != nil {
			return match
		}
		tooLarge = e.spend(at, len(variable.Text))
		if match[0] == '&' {
			return notAlphanumeric.ReplaceAllString(variable.Text, "")
		}
		return variable.Text
	})
	return filled, tooLarge
}

// substitute fills variables into a Fn::Sub. If that leaves it nothing to do, it becomes a string.
func (e *expander) substitute(call, argument Value, variables map[string]Value) (Value, error) {
	pattern := argument
	if argument.Kind == List && len(argument.Items) == 2 {
		pattern = argument.Items[0]
	}
	if pattern.Kind != Scalar {
		return call, nil
	}
	var own map[string]Value
	if argument.Kind == List {
		own = byKey(argument.Items[1])
	}
	used := map[string]Value{}
	for _, match := range loopVariable.FindAllString(pattern.Text, -1) {
		name := match[2 : len(match)-1]
		variable, known := variables[name]
		_, isOwn := own[name]
		_, isUsed := used[name]
		if known && !isOwn && !isUsed {
			variable.Text = strings.ReplaceAll(variable.Text, "${", "${!") // a value stays text
			used[name] = variable
			pattern.Guessed = pattern.Guessed || variable.Guessed
		}
	}
	var err error
	pattern.Text, err = e.fillIn(call, pattern.Text, used)
	if err != nil {
		return call, err
	}
	if strings.Count(pattern.Text, "${") == strings.Count(pattern.Text, "${!") {
		literal := strings.ReplaceAll(pattern.Text, "${!", "${")
		return Value{Kind: Scalar, Text: literal, Line: call.Line, Guessed: pattern.Guessed}, nil
	}
	if argument.Kind == List {
		argument.Items = []Value{pattern, argument.Items[1]}
		return withArgument(call, argument), nil
	}
	return withArgument(call, pattern), nil
}

// evaluateSub fills in a Fn::Sub's own variables, the parameters and the pseudo parameters, where they are known.
func (e *expander) evaluateSub(call, argument Value) (Value, error) {
	pattern := argument
	var own Value
	if argument.Kind == List && len(argument.Items) == 2 {
		pattern = argument.Items[0]
		own = argument.Items[1]
	}
	if pattern.Kind != Scalar || !allScalars(own.Items) {
		return call, nil
	}
	variables := byKey(own)
	for _, match := range loopVariable.FindAllString(pattern.Text, -1) {
		name := match[2 : len(match)-1]
		if _, isOwn := variables[name]; isOwn {
			continue
		}
		if v, known := e.valueOf(name); known && v.Kind == Scalar {
			variables[name] = v
		}
	}
	return e.substitute(withArgument(call, pattern), pattern, variables)
}

// jsonWriter makes the result of Fn::ToJsonString: runs of text, between functions that only a deployment can evaluate.
type jsonWriter struct {
	parts []Value
	run   strings.Builder
}

// toJSONString gives a string or, if the value has functions left in it, a Fn::Join.
func (e *expander) toJSONString(call, argument Value) (Value, error) {
	if argument.Kind != Map && argument.Kind != List {
		return e.misused(call, "a map or a list")
	}
	isPartlyUnknown := func(v Value) bool { return slices.ContainsFunc(v.Keys, addsEntries) }
	if isCall(argument) || argument.contains(isPartlyUnknown) {
		return call, nil
	}
	var w jsonWriter
	w.write(argument)
	w.endRun()
	result := w.parts[0]
	result.Guessed = argument.contains(isGuessed)
	if len(w.parts) > 1 {
		w.parts[0] = result
		joinArgument := Value{Kind: List, Items: []Value{text(""), {Kind: List, Items: w.parts}}}
		result = Value{Kind: Map, Keys: []string{"Fn::Join"}, Items: []Value{joinArgument}}
	}
	return e.copyAt(call, result)
}

func (w *jsonWriter) endRun() {
	w.parts = append(w.parts, text(w.run.String()))
	w.run.Reset()
}

func (w *jsonWriter) write(v Value) {
	switch {
	case isCall(v):
		w.run.WriteByte('"')
		w.endRun()
		w.parts = append(w.parts, v)
		w.run.WriteByte('"')
	case v.Kind == Map:
		w.writeItems('{', v, '}')
	case v.Kind == List:
		w.writeItems('[', v, ']')
	case v.Kind == Absent:
		w.run.WriteString("null")
	case v.NumberOrBoolean && json.Valid([]byte(strings.ToLower(v.Text))):
		w.run.WriteString(strings.ToLower(v.Text))
	default:
		w.writeString(v.Text)
	}
}

func (w *jsonWriter) writeItems(opening byte, v Value, closing byte) {
	w.run.WriteByte(opening)
	for i, item := range v.Items {
		if i > 0 {
			w.run.WriteByte(',')
		}
		if v.Kind == Map {
			w.writeString(v.Keys[i])
			w.run.WriteByte(':')
		}
		w.write(item)
	}
	w.run.WriteByte(closing)
}

func (w *jsonWriter) writeString(s string) {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes
	w.run.WriteString(strings.TrimSuffix(quoted.String(), "\n"))
}
