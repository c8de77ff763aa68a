package source

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/pace"
	"github.com/deltasync/deltasync/storage"
)

// Missing returns the sorted URLs of those files of the table at root that do not exist.
// It lists each folder once, which takes far fewer requests than asking for each file.
func Missing(ctx context.Context, store storage.Store, root string, paths []string, p *pace.Pacer) ([]string, error) {
	byFolder := map[string][]string{}
	for _, path := range paths {
		url := deltalog.URL(root, path)
		byFolder[folderOf(url)] = append(byFolder[folderOf(url)], url)
	}
	folders := slices.Collect(maps.Values(byFolder))
	_, err := p.NoDeadline().
		Each(ctx, "checking data files", len(folders), pace.Workers(root), func(i int) (err error) {
			folders[i], err = missingInFolder(ctx, store, folders[i])
			return err
		})
	missing := slices.Concat(folders...)
	slices.Sort(missing)
	return missing, err
}

func folderOf(url string) string { return url[:strings.LastIndexByte(url, '/')+1] }

func missingInFolder(ctx context.Context, store storage.Store, urls []string) ([]string, error) {
	unseen := make(map[string]bool, len(urls))
	for _, url := range urls {
		unseen[url] = true
	}
	first, last := slices.Min(urls), slices.Max(urls)
	query := storage.Query{Prefix: folderOf(first), Shallow: true}
	if first == last {
		query.Prefix = first
	}
	for object, err := range store.List(ctx, query) {
		if err != nil {
			return nil, err
		}
		delete(unseen, object.URL)
		if object.URL >= last {
			break
		}
	}
	return slices.Collect(maps.Keys(unseen)), nil
}
