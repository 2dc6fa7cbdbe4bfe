#include "textflag.h"
#include "go_asm.h"

// highBits gives each high half of an ASCII byte its bit in a row of asciiRows.
DATA  highBits<>+0(SB)/8, $0x8040201008040201
DATA  highBits<>+8(SB)/8, $0
GLOBL highBits<>(SB), RODATA|NOPTR, $16

DATA  lowHalf<>+0(SB)/1, $15
GLOBL lowHalf<>(SB), RODATA|NOPTR, $1

DATA  tab<>+0(SB)/1, $9
GLOBL tab<>(SB), RODATA|NOPTR, $1

// CLASSIFY sets a bit of mask for each of 32 bytes that is no member. It adds their marks to Y10,
// and keeps the least byte so far in Y11. As signed numbers, the bytes beyond ASCII are the least.
#define CLASSIFY(address, mask) \
	VMOVDQU   address, Y4  \
	VPSRLW    $4, Y4, Y5   \
	VPAND     Y1, Y5, Y5   \
	VPSHUFB   Y5, Y2, Y5   \
	VPSHUFB   Y4, Y8, Y3   \
	VPAND     Y5, Y3, Y3   \
	VPCMPEQB  Y0, Y3, Y3   \
	VPMOVMSKB Y3, mask     \
	VPSHUFB   Y4, Y9, Y3   \
	VPCMPEQB  Y4, Y3, Y3   \
	VPOR      Y3, Y10, Y10 \
	VPMINSB   Y4, Y11, Y11

// LOAD sets a bit of BX for each of 64 bytes that is a member.
#define LOAD(at) \
	CLASSIFY((SI)(at*1), BX)   \
	CLASSIFY(32(SI)(at*1), CX) \
	SHLQ $32, CX               \
	ORQ  CX, BX                \
	NOTQ BX

// DOUBLE keeps the bits of DX that have a set bit at this distance above them.
#define DOUBLE(distance) \
	SHRXQ distance, DX, CX \
	ANDQ  CX, DX

// func findRunsVector(f *RunFinder, text []byte, runs []Run) (count int, seen Seen)
//
// AX is where the window begins, and BX has its members. R13 is where the run
// begins that reaches the window from before; it is AX if there is none.
TEXT ·findRunsVector(SB), NOSPLIT, $16-65
	MOVQ           f+0(FP), AX
	MOVQ           text_base+8(FP), SI
	MOVQ           text_len+16(FP), DI
	MOVQ           runs_base+32(FP), R14
	MOVQ           runs_len+40(FP), CX
	SHLQ           $3, CX
	ADDQ           R14, CX
	MOVQ           CX, end-8(SP)
	MOVQ           RunFinder_least(AX), CX
	MOVQ           CX, least-16(SP)
	MOVQ           (RunFinder_shifts+0)(AX), R8
	MOVQ           (RunFinder_shifts+8)(AX), R9
	MOVQ           (RunFinder_shifts+16)(AX), R10
	MOVQ           (RunFinder_shifts+24)(AX), R11
	MOVQ           (RunFinder_shifts+32)(AX), R12
	VPXOR          Y0, Y0, Y0
	VPBROADCASTB   lowHalf<>(SB), Y1
	VBROADCASTI128 highBits<>(SB), Y2
	VBROADCASTI128 RunFinder_rows(AX), Y8
	VBROADCASTI128 RunFinder_marks(AX), Y9
	VPXOR          Y10, Y10, Y10
	VPBROADCASTB   tab<>(SB), Y12
	VMOVDQA        Y12, Y11
	XORL           AX, AX
	XORL           R13, R13
	SUBQ           $64, DI                         // where the last whole window begins
	JGE            whole

	// A text of 32 to 63 bytes is read as two halves that overlap.
	CLASSIFY((SI), BX)
	CLASSIFY(32(SI)(DI*1), CX)
	NOTL  BX
	NOTL  CX
	LEAQ  32(DI), DX
	SHLXQ DX, CX, CX
	ORQ   CX, BX
	JMP   loaded

whole:
	LOAD(AX)

loaded:
	// The run from before ends at the first byte that is no member.
	MOVQ   BX, CX
	XORQ   $-1, CX
	JZ     next
	TZCNTQ CX, DX
	LZCNTQ CX, R15
	ADDQ   AX, DX
	MOVQ   DX, CX
	SUBQ   R13, CX
	CMPQ   CX, least-16(SP)
	JLT    inner
	MOVL   R13, Run_From(R14)
	MOVL   DX, Run_To(R14)
	ADDQ   $Run__size, R14
	CMPQ   R14, end-8(SP)
	JEQ    done

inner:
	// Leave out the runs that touch either end of the window.
	LEAQ  64(AX), R13
	SUBQ  R15, R13
	LEAQ  1(BX), CX
	ANDQ  CX, BX
	SHLXQ R15, BX, BX
	SHRXQ R15, BX, BX
	MOVQ  BX, DX
	DOUBLE(R8)
	DOUBLE(R9)
	DOUBLE(R10)
	DOUBLE(R11)
	DOUBLE(R12)
	JNZ   run

next:
	ADDQ $64, AX
	CMPQ AX, DI
	JLE  whole

	// The rest has 0 to 63 bytes. What follows them counts as no member, which ends the last run.
	MOVQ  AX, R15
	SUBQ  DI, R15
	CMPQ  R15, $64
	JGT   done
	LOAD(DI)
	DECQ  R15
	SHRXQ R15, BX, BX
	SHRQ  $1, BX
	JMP   loaded

run:
	// The lowest bit of DX begins a run. Adding it to BX carries to the run's end.
	BLSIQ  DX, R15
	ADDQ   BX, R15
	ANDQ   R15, BX
	TZCNTQ DX, CX
	ANDQ   BX, DX
	SHRXQ  CX, R15, R15
	TZCNTQ R15, R15
	CMPQ   R15, least-16(SP)
	JLT    short
	ADDQ   AX, CX
	ADDQ   CX, R15
	MOVL   CX, Run_From(R14)
	MOVL   R15, Run_To(R14)
	ADDQ   $Run__size, R14
	CMPQ   R14, end-8(SP)
	JEQ    done

short:
	TESTQ DX, DX
	JNZ   run
	JMP   next

done:
	SUBQ      runs_base+32(FP), R14
	SHRQ      $3, R14
	MOVQ      R14, count+56(FP)
	VPTEST    Y10, Y10
	SETNE     AX
	VPCMPGTB  Y11, Y12, Y11
	VPTEST    Y11, Y11
	SETNE     BX
	LEAL      (AX)(BX*2), AX
	MOVB      AX, seen+64(FP)
	VZEROUPPER
	RET

// PROBE keeps the bits of Y2 for which the 32 bytes at an offset pass. It overwrites Y3 and Y12.
#define PROBE(base, low, high) \
	VMOVDQU (base)(AX*1), Y3 \
	VPSRLW  $4, Y3, Y12      \
	VPAND   Y1, Y3, Y3       \
	VPAND   Y1, Y12, Y12     \
	VPSHUFB Y3, low, Y3      \
	VPSHUFB Y12, high, Y12   \
	VPAND   Y3, Y12, Y3      \
	VPAND   Y3, Y2, Y2

// PASSING sets a bit of BX for each of the 32 places from AX on that passes.
#define PASSING \
	VPCMPEQB  Y2, Y2, Y2 \
	PROBE(R8, Y4, Y5)    \
	PROBE(R9, Y6, Y7)    \
	PROBE(R10, Y8, Y9)   \
	PROBE(R11, Y10, Y11) \
	VPCMPEQB  Y0, Y2, Y2 \
	VPMOVMSKB Y2, BX     \
	XORL      $-1, BX

#define PREPARE(probe, base, low, high) \
	VBROADCASTI128 (Sieve_halves+32*probe)(DX), low     \
	VBROADCASTI128 (Sieve_halves+32*probe+16)(DX), high \
	MOVQ           (Sieve_offsets+8*probe)(DX), base    \
	ADDQ           SI, base

// func nextVector(s *Sieve, text *byte, from, places int) int
TEXT ·nextVector(SB), NOSPLIT, $0-40
	MOVQ         s+0(FP), DX
	MOVQ         text+8(FP), SI
	MOVQ         from+16(FP), AX
	MOVQ         places+24(FP), DI
	SUBQ         $32, DI           // where the last step begins
	VPXOR        Y0, Y0, Y0
	VPBROADCASTB lowHalf<>(SB), Y1
	PREPARE(0, R8, Y4, Y5)
	PREPARE(1, R9, Y6, Y7)
	PREPARE(2, R10, Y8, Y9)
	PREPARE(3, R11, Y10, Y11)
	CMPQ         AX, DI
	JGE          last

step:
	PASSING
	JNZ  found
	ADDQ $32, AX
	CMPQ AX, DI
	JLT  step

last:
	// The last step overlaps the one before, whose places are left out.
	MOVQ  AX, CX
	SUBQ  DI, CX
	MOVQ  DI, AX
	PASSING
	SHRXL CX, BX, BX
	ADDQ  CX, AX
	TESTL BX, BX
	JNZ   found
	MOVQ  $-1, ret+32(FP)
	VZEROUPPER
	RET

found:
	TZCNTL BX, BX
	ADDQ   BX, AX
	MOVQ   AX, ret+32(FP)
	VZEROUPPER
	RET

DATA  caseBit<>+0(SB)/1, $const_caseBit
GLOBL caseBit<>(SB), RODATA|NOPTR, $1

// AGREE adds to Y0 those of the 32 places from at on at which all three bytes agree.
#define AGREE(at) \
	VPOR     (R8)(at*1), Y1, Y5  \
	VPOR     (R9)(at*1), Y1, Y6  \
	VPOR     (R10)(at*1), Y1, Y7 \
	VPCMPEQB Y2, Y5, Y5          \
	VPCMPEQB Y3, Y6, Y6          \
	VPCMPEQB Y4, Y7, Y7          \
	VPAND    Y6, Y5, Y5          \
	VPAND    Y7, Y5, Y5          \
	VPOR     Y5, Y0, Y0

// func literalVector(l *Literal, text *byte, places int) bool
TEXT ·literalVector(SB), NOSPLIT, $0-25
	MOVQ         l+0(FP), DX
	MOVQ         text+8(FP), SI
	MOVQ         places+16(FP), DI
	MOVQ         (Literal_offsets+0)(DX), R8
	MOVQ         (Literal_offsets+8)(DX), R9
	MOVQ         (Literal_offsets+16)(DX), R10
	ADDQ         SI, R8
	ADDQ         SI, R9
	ADDQ         SI, R10
	VPXOR        Y0, Y0, Y0
	VPBROADCASTB caseBit<>(SB), Y1
	VPBROADCASTB (Literal_bytes+0)(DX), Y2
	VPBROADCASTB (Literal_bytes+1)(DX), Y3
	VPBROADCASTB (Literal_bytes+2)(DX), Y4
	SUBQ         $32, DI                        // where the last step begins
	XORL         AX, AX

step:
	AGREE(AX)
	ADDQ $32, AX
	CMPQ AX, DI
	JLT  step

	AGREE(DI)
	VPTEST Y0, Y0
	SETNE  ret+24(FP)
	VZEROUPPER
	RET
