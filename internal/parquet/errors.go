package parquet

import (
	"errors"
	"fmt"
	"strings"
)

// ErrDamaged means that the bytes are not valid Parquet.
var ErrDamaged = errors.New("damaged Parquet")

// Damaged returns an ErrDamaged with a reason.
func Damaged(reason string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(reason, args...))
}

// Unsupported returns an error that matches errors.ErrUnsupported, for valid
// Parquet that this package cannot read.
func Unsupported(reason string, args ...any) error {
	return unsupportedError(fmt.Sprintf(reason, args...))
}

type unsupportedError string

func (e unsupportedError) Error() string { return string(e) }
func (unsupportedError) Unwrap() error   { return errors.ErrUnsupported }

func inColumn(path []string, err error) error {
	return fmt.Errorf("column %q: %w", strings.Join(path, "."), err)
}
