package materialize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/aws/awserr"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/storage"
)

// candidate is a file that is being judged.
type candidate struct {
	partition string
	file      deltalog.File
	misread   *plain.Misread
	// odd says that the footer shows a misread which the log does not.
	odd bool
	// missing and failure say why there is no footer to go by, if so.
	missing bool
	failure error
}

var copiedBefore = &plain.Misread{Cause: "it has been copied before", Mendable: true}

func byPath(a, b candidate) int { return strings.Compare(a.file.Path, b.file.Path) }

// judgeFooter fills in the verdict on a file, whose misread is the log's so far.
func (m *Mapper) judgeFooter(ctx context.Context, c *candidate) error {
	// Where the log gives no cause for doubt, a footer that cannot be had keeps no table from being served.
	optional := c.misread == nil && !m.copier.ReadsFooters()
	if optional && !m.sameStorage(c.file.Path) {
		c.failure = fmt.Errorf("%q is in another kind of storage than its table", c.file.Path)
		return nil
	}
	verdict, err := m.copier.JudgeFooter(ctx, c.file)
	switch {
	case err == nil:
		c.odd = verdict != nil && (c.misread == nil || verdict.Retypes)
		c.misread = verdict
	case !errors.Is(err, storage.ErrNotFound) && !isLasting(err):
		return err
	case m.copies.folder.Allowed && m.storedCopy(*c) != "":
		c.odd = c.misread == nil                    // Only its footer can have asked for that copy.
		c.misread = cmp.Or(c.misread, copiedBefore) // A copy outlives its source.
	case errors.Is(err, storage.ErrNotFound):
		c.missing = true
	case optional:
		c.failure = err
	default:
		return err
	}
	return nil
}

func (m *Mapper) sameStorage(path string) bool {
	scheme, _, _ := strings.Cut(m.copies.folder.Entry.Root, ":")
	return !deltalog.IsURL(path) || strings.HasPrefix(path, scheme+":")
}

// isLasting reports whether reading a footer again would fail in the same way.
func isLasting(err error) bool {
	_, unreadable := errors.AsType[*plain.UnreadableError](err)
	status := awserr.Status(err)
	denied := status == http.StatusForbidden || status == http.StatusNotFound || status == http.StatusMovedPermanently
	return unreadable || errors.Is(err, fs.ErrPermission) || denied && !awserr.Expired(err)
}
