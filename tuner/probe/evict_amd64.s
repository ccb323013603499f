//go:build !purego

#include "textflag.h"

// func evict(first *byte, bytes int)
TEXT ·evict(SB), NOSPLIT, $0-16
	MOVQ first+0(FP), AX
	MOVQ bytes+8(FP), CX
	ADDQ AX, CX
	ANDQ $-64, AX
	CMPB ·hasCLFLUSHOPT(SB), $0
	JEQ  ordered

unordered:
	CLFLUSHOPT (AX)
	ADDQ       $64, AX
	CMPQ       AX, CX
	JCS        unordered
	MFENCE
	RET

ordered: // many times slower on Intel, as each line waits for the last
	CLFLUSH (AX)
	ADDQ    $64, AX
	CMPQ    AX, CX
	JCS     ordered
	MFENCE
	RET

// func detectCLFLUSHOPT() bool
TEXT ·detectCLFLUSHOPT(SB), NOSPLIT, $0-1
	MOVB  $0, ret+0(FP)
	XORL  AX, AX
	CPUID
	CMPL  AX, $7
	JCS   done
	MOVL  $7, AX
	XORL  CX, CX
	CPUID
	BTL   $23, BX
	SETCS ret+0(FP)

done:
	RET
