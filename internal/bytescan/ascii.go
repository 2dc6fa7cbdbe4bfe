package bytescan

// Ruling out that a run of digits is ASCII in base64 or hex. Ordinary records have many ids and
// long names, which would otherwise all be decoded, in four alignments.

// Readings are the encodings in which a run may hold ASCII.
type Readings uint8

// The low bits stand for the places in a group of digits at which a probe may begin.
const (
	AsBase64 Readings = 0x0f
	AsHex    Readings = 0x30
)

// keepsASCII reports whether c, at this place in a group of base64, is a digit that sets the top bit of no byte.
func keepsASCII(c byte, place int) bool {
	return Digit[c] != 0xff && Digit[c]&[4]byte{32, 8, 2, 0}[place%4] == 0
}

// keepsASCIIInHex is [keepsASCII] for a pair of hex digits.
func keepsASCIIInHex(c byte, place int) bool {
	return '0' <= c && c <= '7' || place%2 == 1 && (c == '8' || c == '9' || 'a' <= c|caseBit && c|caseBit <= 'f')
}

const probeSize = 8

// probeTable has, for a byte at each place of a probe, the readings in which it keeps to ASCII.
var probeTable = func() (table [probeSize][256]Readings) {
	for place := range table {
		for _, c := range []byte(Base64) {
			for first := range 4 {
				if keepsASCII(c, first+place) {
					table[place][c] |= 1 << first
				}
				if first < 2 && keepsASCIIInHex(c, first+place) {
					table[place][c] |= 0x10 << first
				}
			}
		}
	}
	return table
}()

// asciiTest looks for some bytes of ASCII in a row. If they are many, it probes a run here and there. For a few,
// the probes would overlap and pass too often, so it follows each way in which they can lie, digit by digit.
type asciiTest struct {
	// The digits from the first byte's top bit to the last byte's are at least so many.
	span, hexSpan int
	// There are four ways: hex, and base64 that begins with each byte of a group. Bit 4*step+way
	// of a byte's element says that it cannot be the digit at that step, and lastSteps has each way's last.
	breaks    [256]uint64
	lastSteps uint64
}

const (
	maxSteps = 16
	hexWay   = 3
)

func newASCIITest(size int) *asciiTest {
	t := &asciiTest{span: (size-1)*4/3 + 1, hexSpan: 2*size - 1}
	if size == 0 || t.span >= maxSteps {
		return t
	}
	for way := range 4 {
		lastByte := way + size - 1
		steps := lastByte + lastByte/3 - way + 1
		if way == hexWay {
			steps = min(t.hexSpan, maxSteps)
		}
		t.lastSteps |= 1 << (4*(steps-1) + way)
		for step := range steps {
			for c := range t.breaks {
				if way == hexWay && !keepsASCIIInHex(byte(c), step) || way != hexWay && !keepsASCII(byte(c), way+step) {
					t.breaks[c] |= 1 << (4*step + way)
				}
			}
		}
	}
	return t
}

func (t *asciiTest) readings(run []byte) (readings Readings) {
	if t.span < maxSteps {
		return t.follow(run)
	}
	// Wherever the span lies, it covers one of the probes.
	table := &probeTable
	for i := t.span - probeSize; i <= len(run)-probeSize; i += t.span - probeSize + 1 {
		p := (*[probeSize]byte)(run[i:])
		readings |= table[0][p[0]] & table[1][p[1]] & table[2][p[2]] & table[3][p[3]] & table[4][p[4]] & table[5][p[5]] & table[6][p[6]] & table[7][p[7]]
	}
	if len(run) < t.hexSpan {
		readings &^= AsHex
	}
	return readings
}

func (t *asciiTest) follow(run []byte) (readings Readings) {
	if t.lastSteps == 0 {
		return AsBase64 | AsHex
	}
	broken := ^uint64(0)
	alwaysBroken := broken
	for _, c := range run {
		broken = broken<<4 | t.breaks[c]
		alwaysBroken &= broken
	}
	const hexSteps = 0x1111111111111111 << hexWay
	completed := t.lastSteps &^ alwaysBroken
	if completed&^hexSteps != 0 {
		readings |= AsBase64
	}
	if completed&hexSteps != 0 {
		readings |= AsHex
	}
	return readings
}
