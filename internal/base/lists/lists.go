// Package lists treats slices as sets. No function changes its arguments.
package lists

import (
	"cmp"
	"slices"
)

// Filter returns the items that pass the test.
func Filter[T any](items []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !test(item) })
}

// All reports whether every item passes the test.
func All[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

// With returns the items followed by more. Unlike append, it never shares memory with its argument.
func With[T any](items []T, more ...T) []T {
	return slices.Concat(items, more)
}

// Without returns the items of a that b lacks.
func Without[T comparable](a, b []T) []T {
	return Filter(a, func(item T) bool { return !slices.Contains(b, item) })
}

// Intersect returns the items of a that b has too.
func Intersect[T comparable](a, b []T) []T {
	return Filter(a, func(item T) bool { return slices.Contains(b, item) })
}

// SortedSet returns the items in order, each once. The result is never nil:
// stored digests depend on an empty set being [] in JSON.
func SortedSet[T cmp.Ordered](items []T) []T {
	return SortedSetBy(items, func(item T) T { return item })
}

// SortedSetBy is the SortedSet of the normalized items.
func SortedSetBy[T cmp.Ordered](items []T, normalize func(T) T) []T {
	normalized := make([]T, len(items))
	for i, item := range items {
		normalized[i] = normalize(item)
	}
	slices.Sort(normalized)
	return slices.Compact(normalized)
}

// Chunks splits a run of fixed-width items. It drops a short one at the end.
func Chunks(text string, width int) []string {
	var items []string
	for len(text) >= width {
		items = append(items, text[:width])
		text = text[width:]
	}
	return items
}
