package client

import (
	"context"
	"iter"

	"github.com/devir-dev/devir/schemas"
)

// derefList returns the slice that list points to, or err.
func derefList[T any](list *[]T, err error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	return *list, nil
}

// iteratePages yields the items after the cursor `after`, and reads each page on demand. An error ends the iteration.
func iteratePages[T any](after string, cursor func(*T) string, read func(after string) (*[]T, error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for after := after; ; {
			page, err := derefList(read(after))
			if err != nil {
				yield(nil, err)
			}
			if len(page) == 0 {
				return
			}
			after = cursor(&page[len(page)-1])
			for i := range page {
				if !yield(&page[i], nil) {
					return
				}
			}
		}
	}
}

// iterateList is iteratePages for a read that takes a schemas.ListRequest.
func (c *Client) iterateList[T any](ctx context.Context, verb schemas.Verb, list schemas.ListRequest, cursor func(*T) string) iter.Seq2[*T, error] {
	return iteratePages(list.After, cursor, func(after string) (*[]T, error) {
		list := list
		list.After = after
		return c.sendRead[[]T](ctx, verb, 0, list)
	})
}

// Collect returns the first limit items of list, or all of them if limit is 0.
func Collect[T any](list iter.Seq2[T, error], limit int) ([]T, error) {
	all := []T{}
	for item, err := range list {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
		if len(all) == limit {
			break
		}
	}
	return all, nil
}
