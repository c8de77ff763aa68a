package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/aws/logtable"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/internal/upkeep"
	"github.com/deltasync/deltasync/storage"
	"github.com/deltasync/deltasync/sync/plan"
)

// surelyKept is the age up to which a commit's item has not expired, even if clocks differ.
const surelyKept = logtable.Lifetime - time.Hour

var commitNamePattern = regexp.MustCompile(`^\d{20}\.json$`)

// dynamoStore commits as Delta's S3DynamoDBLogStore does. A writer stores its commit in a temporary file,
// and then claims the version with an item that names this file. From then on the commit is made: if
// its writer dies before it has copied the file into place, the next one to come does that.
type dynamoStore struct {
	*upkeep.Table
	// tablePath is how the table's writers spell it. Under any other spelling, an item excludes nobody.
	tablePath string
	// claimed has the names of the recent commits that have an item, in order.
	claimed []string
}

// spellings returns the keys that Spark and the releases of delta-rs may have for a table.
func spellings(root string) (keys []string) {
	_, place, _ := strings.Cut(root, "://")
	for _, scheme := range []string{"s3://", "s3a://", "s3n://"} {
		for _, path := range []string{place, (&url.URL{Path: place}).EscapedPath()} {
			keys = append(keys, scheme+path, scheme+path+"/")
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// findDynamoStores returns one for each spelling that has items from a version on. That of the newest comes first.
func findDynamoStores(ctx context.Context, t *upkeep.Table, from int64) ([]*dynamoStore, error) {
	keys := spellings(t.Root)
	stores := make([]*dynamoStore, len(keys))
	err := pace.Parallel(ctx, len(keys), len(keys), func(i int) error {
		s := &dynamoStore{Table: t, tablePath: keys[i]}
		items, err := t.LogTable.From(ctx, s.key(from))
		for _, item := range items {
			if commitNamePattern.MatchString(item.FileName) {
				s.claimed = append(s.claimed, item.FileName)
			}
		}
		stores[i] = s
		return err
	})
	if err != nil {
		return nil, err
	}
	stores = slices.DeleteFunc(stores, func(s *dynamoStore) bool { return len(s.claimed) == 0 })
	slices.SortStableFunc(stores, func(a, b *dynamoStore) int {
		return strings.Compare(slices.Max(b.claimed), slices.Max(a.claimed))
	})
	return stores, nil
}

func (s *dynamoStore) key(version int64) logtable.Key {
	return logtable.Key{TablePath: s.tablePath, FileName: commitName(version)}
}

// admit goes by a commit's item. Once that may have expired, it goes by whether the writer has this log store.
func (s *dynamoStore) admit(ctx context.Context, theirs *deltalog.Actions) error {
	if slices.Contains(s.claimed, commitName(theirs.Version)) || theirs.Info.EngineInfo == engine {
		return nil
	}
	if time.Since(theirs.Modified) > surelyKept && theirs.WriteID == "" && mayUseDynamoDB(theirs.Info) {
		return nil
	}
	_, err := s.LogTable.Get(ctx, s.key(theirs.Version))
	if !errors.Is(err, storage.ErrNotFound) {
		return err
	}
	name, _ := identify(theirs.Info)
	reason := fmt.Sprintf("version %d, by %.100q, did not go through the DynamoDB table %s as others did, "+
		"so its writer and we could overwrite each other", theirs.Version, name, s.LogTable.Name)
	return s.Refuse(plan.UnsafeWriter, reason, "have every writer commit through that table; or "+stopWriters)
}

// write follows a listing of the log, which has the version before and lacks this one.
func (s *dynamoStore) write(ctx context.Context, version int64, body []byte) (won bool, err error) {
	// Others look only at the newest item, so nobody would complete the one before ours.
	err = s.repair(ctx, version-1)
	if err != nil {
		return false, err
	}
	ours := logtable.Item{Key: s.key(version), TempPath: ".tmp/" + commitName(version) + "." + uuid.NewString()}
	temporary := s.LogURL(ours.TempPath)
	_, err = s.Store.Put(ctx, temporary, body, storage.PutOptions{})
	if err != nil {
		return false, err
	}
	won, err = s.claim(ctx, ours)
	switch {
	case errors.Is(err, ErrUnsure):
		return false, err
	case err != nil:
		// Left there, it would look like a commit that waits, and keep a vacuum from running.
		return false, errors.Join(err, s.discard(ctx, temporary))
	case !won:
		_ = s.discard(ctx, temporary) // It only takes room, but shares that race would each leave many.
		return false, s.awaitTheirs(ctx, version)
	}
	return true, s.deliver(ctx, ours, body)
}

func (s *dynamoStore) discard(ctx context.Context, temporary string) error {
	ctx, cancel := outlast(ctx)
	defer cancel()
	return s.Store.Delete(ctx, []storage.Info{{URL: temporary}})
}

func (s *dynamoStore) claim(ctx context.Context, ours logtable.Item) (won bool, _ error) {
	send := func() error { return s.LogTable.Claim(ctx, ours) }
	return race(ctx, ours.FileName, send, func(ctx context.Context) (bool, error) {
		item, err := s.LogTable.Get(ctx, ours.Key)
		return item.TempPath == ours.TempPath, err
	})
}

// deliver puts our commit in place. Whatever fails now, others may still do that, so its files must stay.
func (s *dynamoStore) deliver(ctx context.Context, ours logtable.Item, body []byte) error {
	ctx, cancel := outlast(ctx)
	defer cancel()
	inPlace, err := put(ctx, s.Store, s.LogURL(ours.FileName), body)
	if err != nil {
		return fmt.Errorf("%w: DynamoDB has it, and the next writer will put it into the log, which failed here: %s",
			ErrUnsure, err.Error())
	}
	_ = s.LogTable.Complete(ctx, ours) // The next writer does this too.
	if !inPlace {
		return fmt.Errorf("%w: a writer that does not go through the DynamoDB table %s wrote _delta_log/%s meanwhile; "+
			"have every writer commit through that table", ErrUnsure, s.LogTable.Name, ours.FileName)
	}
	return nil
}

// repair completes a version's commit if that has an item. Its writer may be doing the same.
func (s *dynamoStore) repair(ctx context.Context, version int64) error {
	item, err := s.LogTable.Get(ctx, s.key(version))
	if errors.Is(err, storage.ErrNotFound) || item.Complete {
		return nil
	}
	if err != nil {
		return err
	}
	err = s.copyIntoPlace(ctx, item)
	// delta-rs deletes the temporary file once it has copied it.
	if errors.Is(err, storage.ErrNotFound) {
		err = s.checkInPlace(ctx, item.FileName)
	}
	if err != nil {
		return err
	}
	return s.LogTable.Complete(ctx, item)
}

func (s *dynamoStore) copyIntoPlace(ctx context.Context, item logtable.Item) error {
	if !fs.ValidPath(item.TempPath) {
		return storage.ErrNotFound
	}
	body, _, err := storage.ReadAll(ctx, s.Store, s.LogURL(item.TempPath))
	if err != nil {
		return err
	}
	_, err = s.Store.Put(ctx, s.LogURL(item.FileName), body, storage.PutOptions{IfAbsent: true})
	if errors.Is(err, storage.ErrConflict) { // That is also the answer while another put is under way, which may fail.
		_, err = storage.Stat(ctx, s.Store, s.LogURL(item.FileName))
		if errors.Is(err, storage.ErrNotFound) {
			return conflict("it is still writing %s", item.FileName)
		}
	}
	return err
}

// awaitTheirs sees to it that the commit which won a version is in the log.
func (s *dynamoStore) awaitTheirs(ctx context.Context, version int64) error {
	if err := s.repair(ctx, version); err != nil {
		return err
	}
	return s.checkInPlace(ctx, commitName(version))
}

func (s *dynamoStore) checkInPlace(ctx context.Context, name string) error {
	_, err := storage.Stat(ctx, s.Store, s.LogURL(name))
	if !errors.Is(err, storage.ErrNotFound) {
		return err
	}
	reason := fmt.Sprintf("the DynamoDB table %s has an item for _delta_log/%s, whose content is nowhere",
		s.LogTable.Name, name)
	remedy := fmt.Sprintf("put that commit back; or, if the items of %.300q are those of an earlier table, "+
		"delete them", s.tablePath)
	return s.Refuse(plan.DamagedLog, reason, remedy)
}
