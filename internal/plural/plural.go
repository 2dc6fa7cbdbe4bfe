// Package plural writes a number with its noun.
package plural

import "fmt"

// Count returns n and the word that agrees with it, such as "1 batch" or "2 batches".
func Count[N int | int64](n N, one, many string) string {
	return fmt.Sprint(n, " ", Word(n, one, many))
}

// Word returns the word that agrees with n.
func Word[N int | int64](n N, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}
