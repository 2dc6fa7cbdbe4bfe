package logdir

import (
	"fmt"
	"path/filepath"
	"slices"
	"sort"
)

// Epoch is a leader's term, and the offset at which it began.
type Epoch struct {
	Number int32
	Start  int64
}

// Epochs are a partition's, in order.
type Epochs []Epoch

func parseEpochs(text string) (Epochs, error) {
	rows, err := parseTable(text, 2)
	if err != nil {
		return nil, err
	}
	var epochs Epochs
	for _, r := range rows {
		epochs = append(epochs, Epoch{r.number, r.offset})
	}
	return epochs, nil
}

// Epochs returns those of the folder's checkpoint, or none if that is missing or damaged.
func (p Partition) Epochs() Epochs {
	data, _ := readSmall(filepath.Join(p.Path(), EpochFile))
	epochs, _ := parseEpochs(string(data))
	for i := 1; i < len(epochs); i++ {
		if epochs[i].Number <= epochs[i-1].Number || epochs[i].Start < epochs[i-1].Start {
			return nil
		}
	}
	return slices.Clip(epochs)
}

// At returns the epoch in which an offset was written.
func (e Epochs) At(offset int64) (number int32, known bool) {
	i := sort.Search(len(e), func(i int) bool { return e[i].Start > offset })
	if i == 0 {
		return 0, false
	}
	return e[i-1].Number, true
}

// Format returns the content of an [EpochFile].
func (e Epochs) Format() []byte {
	text := fmt.Appendf(nil, "0\n%d\n", len(e))
	for _, epoch := range e {
		text = fmt.Appendf(text, "%d %d\n", epoch.Number, epoch.Start)
	}
	return text
}
