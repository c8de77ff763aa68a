package main

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/deltasync/deltasync/storage"
)

var s3Checks = []check{
	{name: "s3/conditional-put", claim: "A put whose condition fails changes nothing", try: tryConditionalPut},
	{name: "s3/conditional-delete", claim: "DeleteObjects honours a quoted ETag for each key", try: tryDeleteObjects},
	{name: "s3/odd-keys", claim: "Keys with %, + or a space come back from a listing unchanged", try: tryOddKeys},
	{name: "s3/delete-missing", claim: "A conditional delete of a missing key succeeds", open: true, try: tryMissing},
}

func (t *trial) expectConflict(what string, err error) {
	if !errors.Is(err, storage.ErrConflict) {
		t.accepted(err)
		t.refute("%s succeeded", what)
	}
}

func (t *trial) expectObjects(names ...string) {
	objects, err := t.objects(t.step(), t.root())
	t.must(err)
	var found []string
	for _, object := range objects {
		found = append(found, strings.TrimPrefix(object.URL, t.root()+"/"))
	}
	if !slices.Equal(found, names) {
		t.refute("the folder holds %q, not %q", found, names)
	}
}

func tryConditionalPut(t *trial) {
	put := func(name string, options storage.PutOptions) error {
		_, err := t.store.Put(t.step(), t.root()+"/"+name, []byte("third"), options)
		return err
	}
	stale := t.put(t.root()+"/a", []byte("first"))
	current := t.put(t.root()+"/a", []byte("second"))
	t.expectConflict("If-None-Match on an object that exists", put("a", storage.PutOptions{IfAbsent: true}))
	t.expectConflict("If-Match with a stale ETag", put("a", storage.PutOptions{IfMatch: stale}))
	t.expectConflict("If-Match on a missing object", put("b", storage.PutOptions{IfMatch: current}))
	t.accepted(put("a", storage.PutOptions{IfMatch: current}))
	t.expectObjects("a")
}

func tryDeleteObjects(t *trial) {
	var objects []storage.Info
	for _, name := range []string{"changed", "gone", "same"} {
		url := t.root() + "/" + name
		objects = append(objects, storage.Info{URL: url, ETag: t.put(url, []byte("first"))})
	}
	t.put(objects[0].URL, []byte("second"))
	t.must(t.store.Delete(t.step(), []storage.Info{{URL: objects[1].URL}}))
	t.expectConflict("the delete of a changed object", t.store.Delete(t.step(), objects))
	t.expectObjects("changed")
}

func tryOddKeys(t *trial) {
	names := []string{"a b", "a%20b", "a%2Bb", "a+b", "é#?"}
	for _, name := range names {
		t.put(t.root()+"/"+name, nil)
	}
	t.expectObjects(names...)
}

// tryMissing watches the reply, since package storage takes either answer for success.
func tryMissing(t *trial) {
	var status int
	cfg := t.cfg
	cfg.HTTPClient = smithyhttp.ClientDoFunc(func(request *http.Request) (*http.Response, error) {
		response, err := t.cfg.HTTPClient.Do(request)
		if err == nil && request.Method == http.MethodDelete {
			status = response.StatusCode
		}
		return response, err
	})
	missing := storage.Info{URL: t.root() + "/missing", ETag: "0123456789abcdef0123456789abcdef"}
	err := storage.NewS3(cfg, t.s3Options).Delete(t.step(), []storage.Info{missing})
	if !errors.Is(err, storage.ErrConflict) {
		t.must(err)
	}
	if status != http.StatusNoContent {
		t.refute("it gives status %d", status)
	}
}
