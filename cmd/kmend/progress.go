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

// noteDelay is how long a run must stand still before a note says what it is doing.
const noteDelay = time.Second

// progressBar shows bytes read, rate and time left, or else a line of text, if
// standard error is a terminal.
type progressBar struct {
	terminal io.Writer // nil if there is none

	mu        sync.Mutex
	started   time.Time
	container *mpb.Progress
	bar       *mpb.Bar
	text      atomic.Value // the bar reads it without the lock
	done      int64

	noteText  atomic.Value
	noteTimer *time.Timer // nil unless a note is shown or due
	noteLine  *mpb.Bar
	paused    bool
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
	w.progress.dropNote()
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
		if done != p.done {
			p.done = done
			p.dropNote()
		}
		if p.bar == nil && time.Since(p.started) > barDelay {
			p.bar = p.lines().AddBar(0,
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
		p.bar = p.addLine(&p.text)
	}
}

// note shows text beneath all other output while the run stands still: from
// noteDelay on, until it prints or reads anything more.
func (p *progressBar) note(text string) {
	p.noteText.Store(text)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.noteTimer != nil || p.paused {
		return
	}
	p.noteTimer = time.AfterFunc(noteDelay, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.noteTimer != nil && p.noteLine == nil {
			p.noteLine = p.addLine(&p.noteText)
		}
	})
}

// dropNote needs the lock, as lines and addLine do.
func (p *progressBar) dropNote() {
	if p.noteTimer != nil {
		p.noteTimer.Stop()
	}
	if p.noteLine != nil {
		p.noteLine.Abort(true)
	}
	p.noteTimer, p.noteLine = nil, nil
}

func (p *progressBar) lines() *mpb.Progress {
	if p.container == nil {
		p.container = mpb.New(mpb.WithOutput(p.terminal))
	}
	return p.container
}

func (p *progressBar) addLine(text *atomic.Value) *mpb.Bar {
	return p.lines().New(0, mpb.NopStyle(), mpb.PrependDecorators(decor.Any(func(decor.Statistics) string {
		line, _ := text.Load().(string)
		return line
	})))
}

// pause ends the bar, and lets no note draw over what a person types until resume is called.
func (p *progressBar) pause() (resume func()) {
	set := func(paused bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.paused = paused
	}
	set(true)
	p.end()
	return func() { set(false) }
}

// end removes the bar and the note, once all that was printed above them is out.
func (p *progressBar) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropNote()
	if p.bar != nil {
		p.bar.Abort(true)
	}
	if p.container != nil {
		p.container.Wait()
	}
	p.container, p.bar = nil, nil
}
