//go:build (linux || darwin) && !purego

#include "textflag.h"

// func evict(first *byte, bytes int)
TEXT ·evict(SB), NOSPLIT, $0-16
	MOVD first+0(FP), R0
	MOVD bytes+8(FP), R1
	ADD  R0, R1
	AND  $-64, R0

line:
	DC  CIVAC, R0
	ADD $64, R0
	CMP R1, R0
	BLO line
	DSB $15
	RET
