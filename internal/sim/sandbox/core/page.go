package core

import (
	"strconv"
)

// PageSizes are an operation's limits on the length of a page.
type PageSizes struct {
	Default int
	Max     int
}

// Page cuts one page out of items. The token that it takes and returns is an
// offset; it returns none with the last page.
func Page[T any](req *Request, items []T, token *string, asked *int32, sizes PageSizes) ([]T, *string, error) {
	size := sizes.Default
	if asked != nil {
		size = int(*asked)
	}
	if size < 1 || size > sizes.Max {
		return nil, nil, Invalid("the page size must be from 1 to %d", sizes.Max)
	}
	if req.Options.PageSize > 0 && !req.Admin {
		size = min(size, req.Options.PageSize)
	}
	start := 0
	if token != nil {
		offset, err := strconv.Atoi(*token)
		if err != nil || offset < 0 {
			return nil, nil, Invalid("the page token is invalid")
		}
		start = offset
	}
	end := start + size
	if end >= len(items) {
		return items[min(start, len(items)):], nil, nil
	}
	return items[start:end], new(strconv.Itoa(end)), nil
}
