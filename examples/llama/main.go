// Llama runs a GGUF model of the Llama family from token ids to logits, takes the likeliest token each time, and
// prints those ids and the tokens a second.
//
//	go run ./examples/llama model.gguf 1 15043 29892
//
// Without ids it makes up a prompt.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/autotune/autotune/kernels"
)

const mostTokens = 1 << 17

func main() {
	promptLength := flag.Int("p", 512, "the `length` of the prompt, if no ids are given")
	count := flag.Int("n", 128, "the `number` of tokens to decode")
	fastMath := flag.Bool("fast-math", false, "use faster arithmetic, which rounds the activations of K-quants as llama.cpp does")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: llama [-p LENGTH] [-n NUMBER] [-fast-math] MODEL.gguf [ID ...]")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() == 0 {
		flag.Usage()
		os.Exit(2)
	}
	engine := kernels.NewEngine(kernels.Config{FastMath: *fastMath})
	engine.LoadDefault()
	if err := run(os.Stdout, engine, flag.Arg(0), flag.Args()[1:], *promptLength, *count); err != nil {
		fmt.Fprintln(os.Stderr, "llama:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, engine *kernels.Engine, path string, ids []string, promptLength, count int) error {
	if min(promptLength, count) < 1 || max(promptLength, count) > mostTokens {
		return errors.New("-p and -n must be from 1 to " + strconv.Itoa(mostTokens))
	}
	m, err := load(path)
	if err != nil {
		return err
	}
	prompt, err := promptOf(ids, promptLength, m.vocabulary)
	if err != nil {
		return err
	}
	d, tokens := newDecoder(engine, m, len(prompt)+count), make([]int, count)

	start := time.Now()
	logits := d.decode(prompt...)
	prompted := time.Now()
	for i := range tokens {
		tokens[i] = slices.Index(logits, slices.Max(logits))
		if tokens[i] < 0 {
			return errors.New("the model gives logits that are NaN")
		}
		logits = d.decode(tokens[i])
	}
	decoding := time.Since(prompted)

	fmt.Fprintln(out, "ids:", tokens)
	fmt.Fprintf(out, "prompt: %d tokens, %.1f a second\n", len(prompt), float64(len(prompt))/prompted.Sub(start).Seconds())
	fmt.Fprintf(out, "decoding: %d tokens, %.1f a second\n", count, float64(count)/decoding.Seconds())
	return nil
}

// promptOf returns the ids or, if there are none, so many that are made up.
func promptOf(ids []string, length, vocabulary int) (prompt []int, err error) {
	for _, id := range ids {
		token, err := strconv.Atoi(id)
		if err != nil || token < 0 || token >= vocabulary {
			return nil, fmt.Errorf("%q is no token id: want 0 to %d", id, vocabulary-1)
		}
		prompt = append(prompt, token)
	}
	for i := 0; len(ids) == 0 && i < length; i++ {
		prompt = append(prompt, i*7919%vocabulary)
	}
	return prompt, nil
}
