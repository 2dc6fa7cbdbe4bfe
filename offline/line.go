package offline

// maxHeld bounds the memory of the matches that wait for their turn. Beyond it
// the order is given up: a worker that waited instead could be holding the gate
// that the first file's worker needs.
const maxHeld = 50_000

// line passes on the matches of files that are read at once as if they were read
// in turn. The report's lock guards it.
type line struct {
	files []*segmentFile // the matches of the first need not wait
	ended map[*segmentFile]bool
	held  map[*segmentFile][]Match
	count int
}

func (r *report) lineUp(files []*segmentFile) {
	r.locked(func(*Summary) {
		r.line = line{files: files, ended: map[*segmentFile]bool{}, held: map[*segmentFile][]Match{}}
	})
}

func (r *report) match(file *segmentFile, m Match) {
	r.locked(func(*Summary) {
		l := &r.line
		if file == l.files[0] {
			r.onMatch(m)
			return
		}
		l.held[file] = append(l.held[file], m)
		if l.count++; l.count > maxHeld {
			r.release(l.files...)
		}
	})
}

// leaveLine says that a file will have no more matches.
func (r *report) leaveLine(file *segmentFile) {
	r.locked(func(*Summary) {
		l := &r.line
		for l.ended[file] = true; len(l.files) > 1 && l.ended[l.files[0]]; {
			delete(l.ended, l.files[0])
			l.files = l.files[1:]
			r.release(l.files[0])
		}
	})
}

// breakLine passes on what a walk that failed had found.
func (r *report) breakLine() { r.locked(func(*Summary) { r.release(r.line.files...) }) }

func (r *report) release(files ...*segmentFile) {
	for _, file := range files {
		for _, m := range r.line.held[file] {
			r.onMatch(m)
		}
		r.line.count -= len(r.line.held[file])
		delete(r.line.held, file)
	}
}
