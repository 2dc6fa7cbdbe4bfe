package main

// Commands that kmend prints for the user to run, made from the one that was typed.

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline"
)

// withRemedy ends a refusal with the command that would go through.
func withRemedy(err error) error {
	if refusal, ok := errors.AsType[*offline.Refusal](err); ok {
		return fmt.Errorf("%w\nNothing was touched; %s:\n%s", err, refusal.Remedy, commandWith(os.Args, refusal.Flags...))
	}
	return err
}

const asBefore = "<as before>"

// A setting with such a key may hold a secret, which is not printed back.
var secretSetting = regexp.MustCompile(`(?is)^([\w. -]*(?:literal|regex|secret|passw|token|credential|jaas|user\.info|url|salt|key\b)[\w. -]*=).+`)

// commandWith returns a command line with flags added. Values that may spell
// out a secret or a record's key are left for the user to fill in.
func commandWith(args []string, flags ...string) string {
	words := slices.Clone(args)
	for i := 1; i < len(words); i++ {
		flag, value, joined := strings.Cut(args[i], "=")
		prefix := flag + "="
		if !joined || !strings.HasPrefix(flag, "--") {
			flag, value, prefix = args[i-1], args[i], ""
		}
		switch flag {
		case "--set", "--property":
			words[i] = prefix + secretSetting.ReplaceAllString(value, "${1}"+asBefore)
		case "--where":
			path, _, _ := strings.Cut(value, "=")
			words[i] = prefix + path + "=" + asBefore
		case "--schema-registry":
			if strings.Contains(value, "@") {
				words[i] = prefix + asBefore
			}
		case "--regex", "--key":
			words[i] = prefix + asBefore
		}
	}
	return explain.Command(append(words, flags...)...)
}

// commandAs returns the line for another command, with those of the typed flags that are in keep.
func commandAs(args []string, command string, keep *pflag.FlagSet) string {
	words := []string{args[0], command}
	for i := 1; i < len(args); i++ {
		name, _, joined := strings.Cut(args[i], "=")
		flag := keep.Lookup(strings.TrimPrefix(name, "--"))
		if flag == nil || !strings.HasPrefix(name, "--") {
			continue
		}
		if words = append(words, args[i]); !joined && flag.NoOptDefVal == "" && i+1 < len(args) {
			i++
			words = append(words, args[i])
		}
	}
	return commandWith(words)
}

// sourceFlagSet returns the flags that all disk commands have, and those that others register.
func sourceFlagSet(others ...func(*cobra.Command)) *pflag.FlagSet {
	var cmd cobra.Command
	for _, register := range append(others, new(sourceFlags).register) {
		register(&cmd)
	}
	return cmd.Flags()
}
