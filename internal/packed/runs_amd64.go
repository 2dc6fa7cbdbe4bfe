package packed

import "golang.org/x/sys/cpu"

// window is how many bytes nextRunAVX2 looks at in one step, and the least that it takes.
const window = 64

// nibbleTables spells [mayBeInBase64] for two byte shuffles. The first 16 entries go by a byte's
// low half and have a bit for each high half that belongs; the others give each high half its bit.
var nibbleTables = func() (tables [32]byte) {
	for c := range 128 {
		tables[16+c>>4] = 1 << (c >> 4)
		if mayBeInBase64[c] {
			tables[c&15] |= 1 << (c >> 4)
		}
	}
	return tables
}()

// nextRun is [nextRunPortable].
func nextRun(data []byte) (start int, binary bool) {
	if len(data) < window || !cpu.X86.HasAVX2 {
		return nextRunPortable(data)
	}
	return nextRunAVX2(data, &nibbleTables)
}

//go:noescape
func nextRunAVX2(data []byte, tables *[32]byte) (start int, binary bool)
