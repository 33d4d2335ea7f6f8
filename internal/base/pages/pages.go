// Package pages follows the SDK's paginators.
package pages

import "context"

// Paginator is what every paginator of the SDK has; O is its service's Options.
type Paginator[P, O any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*O)) (P, error)
}

// All returns the items of every page.
func All[P, O, T any](ctx context.Context, paginator Paginator[P, O], items func(P) []T) ([]T, error) {
	var found []T
	for paginator.HasMorePages() {
		page, err := paginator.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		found = append(found, items(page)...)
	}
	return found, nil
}
