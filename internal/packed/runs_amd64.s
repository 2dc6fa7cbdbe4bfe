#include "textflag.h"

// OUTSIDE sets a bit of mask for each of 32 bytes that cannot be in base64, and keeps
// the least byte so far in Y3. As signed numbers, bytes beyond ASCII are the least.
#define OUTSIDE(offset, mask) \
	VMOVDQU   offset(SI)(AX*1), Y5 \
	VPMINSB   Y5, Y3, Y3           \
	VPSRLW    $4, Y5, Y6           \
	VPAND     Y2, Y6, Y6           \
	VPSHUFB   Y5, Y0, Y5           \
	VPSHUFB   Y6, Y1, Y6           \
	VPAND     Y5, Y6, Y5           \
	VPCMPEQB  Y4, Y5, Y5           \
	VPMOVMSKB Y5, mask

// func nextRunAVX2(data []byte, tables *[32]byte) (start int, binary bool)
//
// Windows of 64 bytes begin 50 apart, so that the first 15 bytes of any run lie within one.
TEXT ·nextRunAVX2(SB), NOSPLIT, $0-41
	MOVQ           data_base+0(FP), SI
	MOVQ           data_len+8(FP), DI
	MOVQ           tables+24(FP), AX
	VBROADCASTI128 (AX), Y0
	VBROADCASTI128 16(AX), Y1
	MOVL           $15, AX
	VMOVD          AX, X2
	VPBROADCASTB   X2, Y2
	MOVL           $9, AX
	VMOVD          AX, X7
	VPBROADCASTB   X7, Y7              // tabs
	VMOVDQA        Y7, Y3
	VPXOR          Y4, Y4, Y4
	LEAQ           -64(DI), R8         // where the last window begins
	XORL           AX, AX

window:
	OUTSIDE(0, BX)
	OUTSIDE(32, CX)
	SHLQ $32, CX
	ORQ  CX, BX
	NOTQ BX

	// Keep the bits at which 2, then 4, 8 and 15 set bits begin.
	MOVQ BX, CX
	SHRQ $1, CX
	ANDQ CX, BX
	MOVQ BX, CX
	SHRQ $2, CX
	ANDQ CX, BX
	MOVQ BX, CX
	SHRQ $4, CX
	ANDQ CX, BX
	MOVQ BX, CX
	SHRQ $7, CX
	ANDQ CX, BX
	JNZ  found

	ADDQ $50, AX
	CMPQ AX, R8
	JLE  window
	SUBQ $50, AX
	CMPQ AX, R8
	JEQ  done
	MOVQ R8, AX
	JMP  window

found:
	BSFQ BX, BX
	LEAQ (AX)(BX*1), DI

done:
	MOVQ      DI, start+32(FP)
	VPCMPGTB  Y3, Y7, Y3
	VPMOVMSKB Y3, BX
	TESTL     BX, BX
	SETNE     binary+40(FP)
	VZEROUPPER
	RET
