package jinja

import (
	"slices"
	"strings"

	"github.com/nikolalohinski/gonja/v2/config"
	"github.com/nikolalohinski/gonja/v2/tokens"
)

// source is a template's text with its tokens, which have no white space.
type source struct {
	text   string
	tokens []*tokens.Token
}

func lex(text string, settings *config.Config) (s source, _ *Error) {
	s.text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) // as the lexer does, so that its positions hold
	openTag := 0
	for stream := tokens.LexAll(s.text, settings); ; stream.Next() {
		switch token := stream.Current(); token.Type {
		case tokens.EOF:
			return s, nil
		case tokens.Error: // it has no line
			return s, &Error{Line: openTag, Cause: notJinja}
		case tokens.VariableBegin, tokens.BlockBegin, tokens.CommentBegin:
			openTag = token.Line
		}
		s.tokens = append(s.tokens, stream.Current())
	}
}

// has reports whether the tokens from an index on are of the types.
func (s source) has(from int, types ...tokens.Type) bool {
	for i, want := range types {
		if from+i < 0 || from+i >= len(s.tokens) || s.tokens[from+i].Type != want {
			return false
		}
	}
	return true
}

var (
	orderings  = []tokens.Type{tokens.LowerThan, tokens.LowerThanOrEqual, tokens.GreaterThan, tokens.GreaterThanOrEqual}
	arithmetic = append([]tokens.Type{tokens.Addition, tokens.Subtraction, tokens.Division, tokens.FloorDivision}, orderings...)
)

// misread says what to write for an expression that gonja would give a wrong value.
func (s source) misread(i int) string {
	oneOf := func(at int, types []tokens.Type) bool {
		return at < len(s.tokens) && slices.Contains(types, s.tokens[at].Type)
	}
	variable := s.has(i, tokens.Name, tokens.Dot, tokens.Name) && (s.tokens[i].Val == "meta_data" || s.tokens[i].Val == "v1")
	switch {
	case s.has(i, tokens.String, tokens.Modulo):
		return "the operator % formats no text here; write '%s' | format(VALUE)"
	case s.has(i, tokens.Power):
		return "the operator ** is not supported; write the number"
	case oneOf(i, orderings) && oneOf(i+2, orderings):
		return "comparisons cannot be chained here; join them with 'and'"
	case variable && s.has(i+3, tokens.Subtraction, tokens.Name):
		return "a hyphen in a variable's name is a minus; write it as an underscore"
	case variable && oneOf(i+3, arithmetic) && s.has(i+4, tokens.Integer):
		return "a variable is text; write '| int' after it to have a number"
	}
	return ""
}

// adjusted returns the text in a form that gonja gets right. It keeps every line.
func (s source) adjusted() (string, *Error) {
	var out strings.Builder
	done := 0
	insert := func(at int, text string) {
		out.WriteString(s.text[done:at] + text)
		done = at
	}
	for i, token := range s.tokens {
		switch tag := s.has(i, tokens.BlockBegin, tokens.Name, tokens.BlockEnd) && s.tokens[i+2].Val == "%}"; {
		case token.Pos < done:
		case tag && s.tokens[i+1].Val == "raw" && s.has(i+3, tokens.BlockBegin, tokens.Name, tokens.BlockEnd) && s.tokens[i+3].Pos == s.tokens[i+2].Pos+2:
			insert(token.Pos, "{# ") // gonja fails on an empty one
			insert(s.tokens[i+5].Pos+len(s.tokens[i+5].Val), " #}{{ '' }}")
		// jinja keeps the line break after raw. It drops the one after endraw, which would join two lines of YAML.
		case tag && (s.tokens[i+1].Val == "raw" || s.tokens[i+1].Val == "endraw" && token.Col > 1):
			insert(s.tokens[i+2].Pos, "+")
		case s.misread(i) != "":
			return "", &Error{Line: token.Line, Cause: s.misread(i)}
		case s.has(i, tokens.LeftBracket, tokens.Subtraction, tokens.Integer, tokens.RightBracket) && s.tokens[i+2].Val == "1" &&
			(s.has(i-1, tokens.Name) || s.has(i-1, tokens.RightParenthesis) || s.has(i-1, tokens.RightBracket)) && s.text[token.Pos-1] != ' ':
			insert(s.tokens[i+3].Pos, ":][0") // gonja finds no last item in a list of one
		}
	}
	return out.String() + s.text[done:], nil
}
