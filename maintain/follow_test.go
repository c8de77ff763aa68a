package maintain_test

import (
	"strings"
	"testing"

	"github.com/deltasync/deltasync/ddl"
	"github.com/deltasync/deltasync/maintain"
	"github.com/deltasync/deltasync/sync"
)

func TestWhatCannotFollowARestoreIsNamed(t *testing.T) {
	const manifests = "_symlink_format_manifest/"
	iceberg := sync.Options{Target: sync.Target{Table: "ice", Format: ddl.Iceberg}}
	for name, c := range map[string]struct {
		prepare func(overwritten)
		warning string
	}{
		"nothing is published": {func(overwritten) {}, ""},
		"all has its state":    {func(o overwritten) { o.publish(sync.Options{}); o.publish(iceberg); o.pin(1) }, ""},
		"Spark's manifests": {
			func(o overwritten) { o.Put(o.Root+"/"+manifests+"manifest", []byte("s3a://lake/t/1\n")) }, manifests,
		},
		"the live table lost its state": {
			func(o overwritten) { o.publish(sync.Options{}); o.lose("_deltasync/state.json") }, manifests,
		},
		"an Iceberg table lost its state": {
			func(o overwritten) { o.publish(iceberg); o.lose("_deltasync/default.ice/state.json") }, "default.ice",
		},
	} {
		t.Run(name, func(t *testing.T) {
			withOverwritten(t, func(o overwritten) {
				o.overwrite(1)
				c.prepare(o)
				m := &maintain.Maintainer{Store: o.store}
				options := maintain.RestoreOptions{Version: new(int64(0)), WritersStopped: true}
				r, err := m.Restore(o.t.Context(), o.Root, options)
				if err != nil {
					o.t.Fatal(err)
				}
				got := strings.Join(r.Warnings, "\n")
				if (got == "") != (c.warning == "") || !strings.HasPrefix(got, c.warning) {
					o.t.Errorf("the warnings are %q, want one of %q", got, c.warning)
				}
			})
		})
	}
}
