package offline

import "sync"

// report gathers the findings of all workers.
type report struct {
	mu        sync.Mutex
	summary   Summary
	onProblem func(Problem)
}

func newReport(onProblem func(Problem)) *report {
	return &report{summary: Summary{Topics: map[string]Counts{}, Problems: map[Reason]int64{}}, onProblem: onProblem}
}

func (r *report) problem(p Problem) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.summary.Problems[p.Reason]++
	if r.onProblem != nil {
		r.onProblem(p)
	}
}

func (r *report) count(topic string, c Counts) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.summary.add(c)
	c.add(r.summary.Topics[topic])
	r.summary.Topics[topic] = c
}
