package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// An invocation is one run of a subcommand, which registers its flags and then calls parse.
type invocation struct {
	flags          *pflag.FlagSet
	stdout, stderr io.Writer
	// details is printed by --help between the summary and the flags.
	details string

	command command
	args    []string
}

func newInvocation(cmd command, args []string, stdout, stderr io.Writer) *invocation {
	flags := pflag.NewFlagSet(cmd.name, pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Usage = func() {} // parse prints it, on the right stream
	return &invocation{flags: flags, stdout: stdout, stderr: stderr, command: cmd, args: args}
}

// parse reads the command line. The operands name the arguments that are not flags, which
// c.flags.Args then holds: "FILE" is required, "[FILE]" optional, and "FILE..." repeats.
func (c *invocation) parse(operands ...string) error {
	if err := c.checkDashes(); err != nil {
		return err
	}
	switch err := c.flags.ParseAll(c.args, c.set); {
	case errors.Is(err, pflag.ErrHelp):
		c.printHelp(operands)
		return err
	case err != nil:
		return usageError{err}
	}
	given := c.flags.NArg()
	if given < len(operands) && !strings.HasPrefix(operands[given], "[") {
		return usagef("missing %s", strings.TrimSuffix(operands[given], "..."))
	}
	if given > len(operands) && !strings.Contains(strings.Join(operands, ""), "...") {
		return usagef("unexpected argument %q", c.flags.Arg(len(operands)))
	}
	if slices.Contains(c.flags.Args(), "") {
		return usagef("a path is empty")
	}
	return nil
}

// parseWithCommand is parse for a subcommand that may be given a command to run, after "--". It returns that, or nil.
func (c *invocation) parseWithCommand() (command []string, err error) {
	if dashes := slices.Index(c.args, "--"); dashes >= 0 {
		c.args, command = c.args[:dashes], c.args[dashes+1:]
	}
	switch err := c.parse("[-- COMMAND [ARG...]]"); {
	case err != nil:
		return nil, err
	case c.flags.NArg() > 0:
		return nil, usagef("unexpected argument %q; a command to run goes after --", c.flags.Arg(0))
	case command != nil && len(command) == 0:
		return nil, usagef("missing COMMAND after --")
	}
	return command, nil
}

// checkDashes refuses a long flag written as Go's own tools take it, with one dash.
// Otherwise -output=x.json would be read as -o utput=x.json.
func (c *invocation) checkDashes() error {
	for _, arg := range c.args {
		if arg == "--" {
			break
		}
		flag, _, _ := strings.Cut(arg, "=")
		if name, ok := strings.CutPrefix(flag, "-"); ok && c.flags.Lookup(name) != nil {
			return usagef("write %s with two dashes: -%[1]s", flag)
		}
	}
	return nil
}

// pathFlags may not be empty, so that a shell's unset variable does not select the default.
var pathFlags = []string{"workload", "profile", "output", "trials", "machines"}

// set refuses an empty path, and a second name or path for one flag, which would drop the first without a word.
func (c *invocation) set(flag *pflag.Flag, value string) error {
	if value == "" && slices.Contains(pathFlags, flag.Name) {
		return fmt.Errorf("--%s is empty", flag.Name)
	}
	if flag.Changed && flag.Value.Type() == "string" && flag.Value.String() != value {
		return fmt.Errorf("--%s is given twice, as %q and %q", flag.Name, flag.Value, value)
	}
	return c.flags.Set(flag.Name, value)
}

func (c *invocation) printHelp(operands []string) {
	line := append([]string{"autotune", c.command.name, "[flags]"}, operands...)
	fmt.Fprintf(c.stdout, "%s.\n\nUsage: %s\n\n", c.command.summary, strings.Join(line, " "))
	if c.details != "" {
		fmt.Fprintf(c.stdout, "%s\n\n", strings.TrimSpace(c.details))
	}
	fmt.Fprint(c.stdout, c.flags.FlagUsagesWrapped(100))
}

// A usageError is a mistake on the command line. It makes the exit status 2.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
