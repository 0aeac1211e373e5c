package gateway

import (
	"strings"

	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

// truncateEcho shortens a caller's text for quoting in an error message.
func truncateEcho(text string) string {
	const maxBytes = 300
	return truncate.BytesWithEllipsis(text, maxBytes)
}

func newBadRequestError(format string, args ...any) error {
	return schemas.Errorf(schemas.CodeBadRequest, format, args...)
}

func newForbiddenError(format string, args ...any) error {
	return schemas.Errorf(schemas.CodeForbidden, format, args...)
}

func newWrongStateError(format string, args ...any) error {
	return schemas.Errorf(schemas.CodeWrongState, format, args...)
}

func joinWithCommas[T ~string](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return strings.Join(texts, ", ")
}
