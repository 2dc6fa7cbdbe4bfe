package main

import (
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// barDelay spares a quick run the flash of a bar.
const barDelay = 300 * time.Millisecond

// progressBar shows bytes read, rate and time left, or else a line of text, if
// standard error is a terminal.
type progressBar struct {
	terminal io.Writer // nil if there is none

	mu        sync.Mutex
	started   time.Time
	container *mpb.Progress
	bar       *mpb.Bar
	text      atomic.Value // the bar reads it without the lock
}

// share replaces the streams that go to the terminal with ones that print above the bar.
func (p *progressBar) share(stdout, stderr *io.Writer) {
	if !isTerminal(*stderr) {
		return
	}
	p.terminal, *stderr = *stderr, &aboveBar{p, *stderr}
	if isTerminal(*stdout) {
		*stdout = &aboveBar{p, *stdout}
	}
}

type aboveBar struct {
	progress *progressBar
	terminal io.Writer
}

func (w *aboveBar) Write(b []byte) (int, error) {
	w.progress.mu.Lock()
	defer w.progress.mu.Unlock()
	if w.progress.container != nil {
		return w.progress.container.Write(b)
	}
	return w.terminal.Write(b)
}

// updater returns the function to call as bytes are read, or nil if nobody would see it.
func (p *progressBar) updater() func(done, total int64) {
	return p.updaterIn(decor.SizeB1000(0), "% .1f of % .1f", "% .1f, ")
}

// offsetUpdater is updater for a run that passes offsets, whose sizes a cluster does not tell beforehand.
func (p *progressBar) offsetUpdater() func(done, total int64) {
	return p.updaterIn(0, "%d of %d offsets", "%.0f/s, ")
}

// updaterIn takes a unit and formats as the package decor does.
func (p *progressBar) updaterIn(unit any, countFormat, speedFormat string) func(done, total int64) {
	if p.terminal == nil {
		return nil
	}
	return func(done, total int64) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.started.IsZero() {
			p.started = time.Now()
		}
		if p.bar == nil && time.Since(p.started) > barDelay {
			p.container = mpb.New(mpb.WithOutput(p.terminal))
			p.bar = p.container.AddBar(0,
				mpb.PrependDecorators(decor.Counters(unit, countFormat)),
				mpb.AppendDecorators(
					decor.NewAverageSpeed(unit, speedFormat, p.started),
					decor.NewAverageETA(decor.ET_STYLE_GO, p.started, nil), decor.Name(" left")))
		}
		if p.bar != nil {
			p.bar.SetTotal(total, false)
			p.bar.SetCurrent(done)
		}
	}
}

// show keeps a line of text beneath all other output.
func (p *progressBar) show(text string) {
	p.text.Store(text)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar == nil {
		p.container = mpb.New(mpb.WithOutput(p.terminal))
		p.bar = p.container.New(0, mpb.NopStyle(), mpb.PrependDecorators(decor.Any(func(decor.Statistics) string {
			text, _ := p.text.Load().(string)
			return text
		})))
	}
}

// end removes the bar, once all that was printed above it is out.
func (p *progressBar) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		p.bar.Abort(true)
		p.container.Wait()
	}
	p.container, p.bar = nil, nil
}
