package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/deltasync/deltasync/storage"
)

const (
	hintName = "_last_checkpoint"
	// noHint is the version of a _last_checkpoint that is absent or makes no sense.
	noHint = -1
	// maxHintRaces is how often others may change _last_checkpoint under us.
	maxHintRaces = 5
)

// hint is _last_checkpoint.
type hint struct {
	Version int64 `json:"version"`
	Actions int64 `json:"size"`
	Bytes   int64 `json:"sizeInBytes"`
	Files   int64 `json:"numOfAddFiles"`
	// unchanged is the condition that it is still as it was read.
	unchanged storage.PutOptions
}

func (r *run) readHint(ctx context.Context) (hint, error) {
	text, object, err := storage.ReadAll(ctx, r.Store, r.LogURL(hintName))
	if errors.Is(err, storage.ErrNotFound) {
		return hint{Version: noHint, unchanged: storage.PutOptions{IfAbsent: true}}, nil
	}
	if err != nil {
		return hint{}, err
	}
	h := hint{Version: noHint, unchanged: storage.PutOptions{IfMatch: object.ETag}}
	_ = json.Unmarshal(text, &h) // Readers do without one that is damaged, and we replace it.
	return h, nil
}

// moveHint points _last_checkpoint at the newest version, unless it is further on.
func (r *run) moveHint(ctx context.Context, checkpoint *summary, size int64) (err error) {
	r.hintMoved = true
	if r.DryRun {
		return nil
	}
	h := hint{Version: r.State.Version, Actions: checkpoint.actions(), Bytes: size, Files: checkpoint.files}
	for range maxHintRaces {
		err = r.putHint(ctx, h)
		if !errors.Is(err, storage.ErrConflict) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("the checkpoint is sound, but %s does not name it yet: %w", hintName, err)
	}
	return nil
}

func (r *run) putHint(ctx context.Context, h hint) error {
	old, err := r.readHint(ctx)
	if err != nil || old.Version > h.Version {
		return err
	}
	err = r.dropChecksum(ctx, hintName)
	if err != nil {
		return err
	}
	text, _ := json.Marshal(h) // Numbers cannot fail.
	_, err = r.Store.Put(ctx, r.LogURL(hintName), append(text, '\n'), old.unchanged)
	return err
}
