package main

// The question before a rewrite that may reach further than the user meant.

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/internal/selection"
)

// asksBeforeRewrite reports whether a person is there, and the selection names neither topics nor content.
func (a *app) asksBeforeRewrite(selector *selection.Selector) bool {
	spec := selector.Spec()
	if !a.interactive() || len(spec.Topics) > 0 || spec.TopicRegex != "" || selector.ByContent() {
		return false
	}
	// Without a yes, an empty selection is refused. Any other goes through, so a script that reads the results must not be held up.
	return selector.Everything() || a.forTerminal()
}

// askToRewrite shows the counts of a dry run, and waits for the answer.
func (a *app) askToRewrite(ctx context.Context, trial findings.Result, backedUp bool) (bool, error) {
	question := "The selection names neither topics nor content, so it reaches into every topic.\n"
	topics := matchedTopics(trial)
	if len(topics) > 0 {
		question += "\n" + rewriteTableOnTerminal(trial, "WOULD CHANGE", "WOULD BE LEFT") + "\n"
	}
	undo := "There is no undo without --backup."
	if backedUp {
		undo = "The backup will allow an undo."
	}
	question += fmt.Sprintf("This would change %s in %s. %s Type yes to go on: ",
		plural.Count(trial.Counts().Changed, "record", "records"), plural.Count(len(topics), "topic", "topics"), undo)
	return a.ask(ctx, question, "y") // release 1 took that for an answer here
}

// ask reports whether the answer to a question is yes, or one of alsoYes. The warnings so far may
// change that answer, so they come before the question's last line.
func (a *app) ask(ctx context.Context, question string, alsoYes ...string) (bool, error) {
	defer a.progress.pause()()
	lastLine := strings.LastIndexByte(question, '\n') + 1
	if _, err := fmt.Fprint(a.stderr, question[:lastLine]+a.warnings.take()+question[lastLine:]); err != nil {
		return false, err
	}
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n') // no answer is no
		answer <- strings.TrimSpace(line)
	}()
	select {
	case line := <-answer:
		return strings.EqualFold(line, "yes") || slices.Contains(alsoYes, strings.ToLower(line)), nil
	case <-ctx.Done():
		return false, errors.New("interrupted; nothing was touched")
	}
}
