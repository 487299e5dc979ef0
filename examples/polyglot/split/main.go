// Splits a text into its sentences.
package main

import (
	"strings"

	"stipend"
)

func split(text string) ([]string, error) {
	sentences := strings.FieldsFunc(strings.TrimSpace(text), func(c rune) bool { return strings.ContainsRune(".!?", c) })
	stipend.ReportUsage(stipend.Usage{Input: uint64(len(strings.Fields(text))), Output: uint64(len(sentences))})
	return sentences, nil
}

func main() { stipend.Run(split) }
