package scenariotest

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
)

var update = flag.Bool("update", false, "rewrite the expected output in scenario files")

const outputSeparator = "\n----"

// block is a run of non-blank lines in a scenario file.
type block struct {
	// line is the 1-based number of its first line.
	line int
	// input is the text before outputSeparator, and expected the text after it.
	input, expected string
	// hasOutput is false for a setup block, which has no outputSeparator.
	hasOutput bool
}

// command is one line of input with its indented continuation lines.
type command struct {
	text string
	body []string
}

// RunFiles runs each testdata/*.txt as a parallel subtest, and each of its cases as a subtest of that.
func RunFiles(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	expect.NoError(t, err)
	if len(paths) == 0 {
		t.Fatal("no file matches testdata/*.txt")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			runFile(t, path)
		})
	}
}

func runFile(t *testing.T, path string) {
	text, err := os.ReadFile(path)
	expect.NoError(t, err)
	blocks := parseBlocks(string(text))
	for start, end := 0, 0; start < len(blocks); start = end {
		end = start + 1
		for end < len(blocks) && blocks[end].getCaseName() == "" {
			end++
		}
		name := blocks[start].getCaseName()
		if name != "" {
			t.Run(name, func(t *testing.T) { runCase(t, path, blocks[start+1:end]) })
		} else if start > 0 || end > 1 || len(blocks[0].parseCommands()) > 0 {
			t.Fatalf("%s: only one block of comments may precede the first case", path)
		}
	}
	if *update {
		expect.NoError(t, os.WriteFile(path, []byte(formatBlocks(blocks)), 0o600))
	}
}

// runCase compares the output of each block with block.expected or, with -update, assigns it.
func runCase(t *testing.T, path string, blocks []*block) {
	s := newSystem(t)
	for _, b := range blocks {
		s.output = nil
		for _, c := range b.parseCommands() {
			err := s.runCommand(c)
			if err != nil {
				t.Fatalf("%s:%d: %s: %v", path, b.line, c.text, err)
			}
		}
		actual := s.formatOutput()
		switch {
		case !b.hasOutput && strings.Contains("\n"+actual, "\n"+errorPrefix):
			t.Fatalf("%s:%d: a setup call failed:\n%s", path, b.line, actual)
		case !b.hasOutput:
		case *update:
			b.expected = actual
		case actual != b.expected:
			t.Fatalf("%s:%d:\n%s\n---- expected\n%s\n---- actual\n%s", path, b.line, b.input, b.expected, actual)
		}
	}
	s.checkReplay()
}

func parseBlocks(text string) (blocks []*block) {
	line := 1
	for blockText := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		input, expected, hasOutput := strings.Cut(blockText, outputSeparator)
		blocks = append(blocks, &block{line, input, strings.TrimPrefix(expected, "\n"), hasOutput})
		line += strings.Count(blockText, "\n") + 2
	}
	return blocks
}

func formatBlocks(blocks []*block) string {
	texts := make([]string, len(blocks))
	for i, b := range blocks {
		texts[i] = b.input
		if b.hasOutput {
			texts[i] += outputSeparator + "\n" + b.expected
		}
	}
	return strings.Join(texts, "\n\n") + "\n"
}

// getCaseName returns "" unless b is a "case" line, with or without comments.
func (b *block) getCaseName() string {
	commands := b.parseCommands()
	if len(commands) != 1 || !strings.HasPrefix(commands[0].text, "case ") {
		return ""
	}
	return strings.TrimPrefix(commands[0].text, "case ")
}

func (b *block) parseCommands() (commands []command) {
	for line := range strings.Lines(b.input) {
		text := strings.TrimSpace(line)
		switch {
		case text == "" || text[0] == '#':
		case line[0] == ' ' && len(commands) > 0:
			last := &commands[len(commands)-1]
			last.body = append(last.body, text)
		default:
			commands = append(commands, command{text: text})
		}
	}
	return commands
}
