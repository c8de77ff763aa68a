// Command copy makes plain copies of the files of a local table, one after
// another, and prints each copy's name and source. run.py times it.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/deltasync/deltasync/deltalog"
	"github.com/deltasync/deltasync/internal/table/plain"
	"github.com/deltasync/deltasync/storage"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: copy TABLE FOLDER")
		os.Exit(2)
	}
	if err := run(context.Background(), os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, table, folder string) error {
	root, err := deltalog.ParseLocation(table)
	if err != nil {
		return err
	}
	if folder, err = storage.ParseURL(folder); err != nil {
		return err
	}
	store := storage.Local{}
	snapshot, err := deltalog.New(store, root).Snapshot(ctx, deltalog.Latest, deltalog.Sizes)
	if err != nil {
		return err
	}
	copier := plain.New(store, root, snapshot.Head, snapshot.Schema)
	for _, partition := range snapshot.Partitions {
		for _, file := range partition.Files {
			name := copier.Name(file)
			if err := copier.Copy(ctx, file, folder+"/"+name); err != nil {
				return err
			}
			fmt.Println(name, file.Path)
		}
	}
	return nil
}
