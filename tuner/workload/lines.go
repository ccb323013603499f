package workload

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/width"
)

// A line is a row of a shape list, or a title or a header.
type line struct {
	number int
	text   string
	label  string // the comment after a tuple
	fenced bool   // in a Markdown code block
}

// A listText is a shape list without its comments, empty rows and the syntax around its rows.
type listText struct {
	lines   []line
	comment line // the last one above the first line, after its #
	notes   []string

	started bool // whether the first line has come
}

// readText returns the content of a text file, with "\n" at the ends of lines, and full-width
// letters and digits as plain ones.
func readText(r io.Reader) (string, error) {
	var text strings.Builder
	limited := &io.LimitedReader{R: r, N: maxListBytes + 1}
	decoded := transform.NewReader(limited, transform.Chain(unicode.BOMOverride(transform.Nop), width.Fold))
	// The start is enough to refuse most files of another kind, which may be huge.
	for _, most := range []int64{maxLineBytes, 4 * maxListBytes} {
		_, err := io.Copy(&text, io.LimitReader(decoded, most))
		switch {
		case err != nil:
			return "", err
		case strings.HasPrefix(text.String(), "PK\x03\x04"):
			return "", errors.New("a workbook or other ZIP file; save a sheet as CSV, or a model as safetensors")
		case strings.ContainsRune(text.String(), 0):
			return "", errors.New("not a record file, a model file (GGUF, safetensors or whisper.cpp), or a shape list in UTF-8")
		case limited.N == 0:
			return "", fmt.Errorf("larger than a shape list's limit of %d MiB", maxListBytes>>20)
		}
	}
	return strings.ReplaceAll(strings.ReplaceAll(text.String(), "\r\n", "\n"), "\r", "\n"), nil
}

// Other benchmarks colour their output.
var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

// A spreadsheet's error values start with # too, and a row that holds one is no comment.
var spreadsheetError = regexp.MustCompile(`^#(N/A|NAME\?|[A-Z/0]+!)`)

func splitLines(text string) (listText, error) {
	var t listText
	text = colourCode.ReplaceAllString(text, "")
	number, fences := 0, 0
	for text := range strings.SplitSeq(text, "\n") {
		number++
		l := line{number: number, text: text, fenced: fences%2 == 1}
		var err error
		switch start := strings.TrimLeft(text, " \t\""); {
		case strings.Trim(text, " \t,;|-:+") == "": // empty cells, or a rule as in Markdown
		case strings.HasPrefix(start, "```"), strings.HasPrefix(start, "~~~"):
			fences++
			t.started = t.started && fences > 1 // what came before the first is prose
		case strings.HasPrefix(start, "#") && !spreadsheetError.MatchString(start):
			t.addComment(number, start[1:])
		default:
			err = t.addCode(l)
		}
		if err != nil {
			return listText{}, fmt.Errorf("line %d: %w", number, err)
		}
	}
	isProse := func(l line) bool { return !l.fenced }
	if i := slices.IndexFunc(t.lines, isProse); fences > 1 && i >= 0 {
		t.notes = []string{fmt.Sprintf("passed over the text outside the Markdown fences, such as line %d: %.60q", t.lines[i].number, t.lines[i].text)}
		t.lines = slices.DeleteFunc(t.lines, isProse)
	}
	return t, nil
}

func (t *listText) addComment(number int, text string) {
	if text != "" && !t.started {
		t.comment = line{number: number, text: text}
	}
}

func (t *listText) add(l line) error {
	switch {
	case len(l.text) > maxLineBytes:
		return fmt.Errorf("longer than the limit of %d bytes", maxLineBytes)
	case len(t.lines) == maxItems:
		return fmt.Errorf("more than the limit of %d rows", maxItems)
	}
	t.lines, t.started = append(t.lines, l), true
	return nil
}

const opening, closing = "([{", ")]}"

// An assignment has names, perhaps with C's brackets or Python's annotation, and so is no row of a table.
var assignment = regexp.MustCompile(`^\s*([A-Za-z_][\w.]*\s*)+(\[\w*\])*(:\s*[\w.]+(\[[^=]*\])?)?\s*=\s*[(\[{]`)

// addCode adds a line. If it is source code such as "shapes = [(1, 2, 3), (4, 5, 6)]  # label", it
// adds each tuple's content as a line of its own.
func (t *listText) addCode(l line) error {
	if !strings.ContainsAny(l.text, opening+closing) {
		return t.add(l)
	}
	code, comment, found := strings.Cut(l.text, "#")
	if !found {
		code, comment, _ = strings.Cut(code, "//")
	}
	if strings.Contains(code, "=") {
		code = code[max(len(assignment.FindString(code))-1, 0):]
	}
	tuples, ok := innermostTuples(code)
	if !ok {
		return t.add(l)
	}
	if len(tuples) == 0 {
		t.addComment(l.number, comment)
	}
	for _, tuple := range tuples {
		l.text, l.label = strings.ReplaceAll(tuple, "'", `"`), comment
		if err := t.add(l); err != nil {
			return err
		}
	}
	return nil
}

// innermostTuples returns what stands between each opening bracket and a closing one right after it,
// and whether all else is brackets and separators. Past the limit on rows it stops.
func innermostTuples(code string) (tuples []string, ok bool) {
	isBlank := func(text string) bool { return strings.Trim(text, " \t,;") == "" }
	opened, bracketed := false, false
	for len(tuples) <= maxItems {
		i := strings.IndexAny(code, opening+closing)
		if i < 0 {
			return tuples, bracketed && isBlank(code)
		}
		opens := strings.IndexByte(opening, code[i]) >= 0
		switch {
		case isBlank(code[:i]):
		case opened && !opens:
			tuples = append(tuples, code[:i])
		default:
			return nil, false
		}
		code, opened, bracketed = code[i+1:], opens, true
	}
	return tuples, true
}
