package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// upkeepScript writes the tables for upkeep, and checks what became of them.
const upkeepScript = "bench/upkeep.py"

// chore is one upkeep command on one table.
type chore struct {
	*bench
	// command is deltasync's, and the peers' scripts take the same.
	command, work string
	// original is never changed. Each run gets a copy.
	original string
	// written has the bytes of the files that each side's last run made.
	written map[string]int64
}

func (b *bench) optimize(ctx context.Context) error {
	c, err := b.newChore(ctx, "optimize", "Optimize, 2,000 files", "small")
	if err != nil {
		return err
	}
	if err := c.besidePeers(ctx); err != nil {
		return err
	}
	large, err := b.newChore(ctx, "optimize", "Optimize, 20,000 files in two partitions", "large")
	if err != nil {
		return err
	}
	return b.interleave(ctx, large.work, 1, large.deltasync())
}

func (b *bench) checkpoint(ctx context.Context) error {
	t, err := b.table(ctx, million)
	if err != nil {
		return err
	}
	c := &chore{b, "checkpoint", "Checkpoint, 1,000,000 files", t.folder, map[string]int64{}}
	return c.besidePeers(ctx)
}

func (b *bench) vacuum(ctx context.Context) error {
	c, err := b.newChore(ctx, "vacuum", "Vacuum, 100,000 files", "stale")
	if err != nil {
		return err
	}
	return c.besidePeers(ctx)
}

// newChore has the script write a table, unless an earlier run left it.
func (b *bench) newChore(ctx context.Context, command, work, table string) (*chore, error) {
	tables := filepath.Join(b.cache, "bench", "tables")
	folder, err := output(exec.CommandContext(ctx, b.python(), upkeepScript, "write", table, tables))
	return &chore{b, command, work, folder, map[string]int64{}}, err
}

// besidePeers runs Spark only once, since it takes as long as all the rest.
func (c *chore) besidePeers(ctx context.Context) error {
	const runs = 3
	us := c.deltasync()
	if c.noPeers {
		return c.interleave(ctx, c.work, runs, us)
	}
	classPath, err := c.installSpark(ctx)
	if err != nil {
		return err
	}
	deltaRS := c.side("delta-rs", func(table string) []string {
		return []string{c.python(), "bench/peers/delta_rs.py", c.command, table}
	})
	spark := c.side("Spark", func(table string) []string {
		return []string{c.python(), "bench/peers/spark.py", c.command, table, classPath, c.scratch}
	})
	if err := c.interleave(ctx, c.work, runs, us, deltaRS); err != nil {
		return err
	}
	if err := c.interleave(ctx, "", 1, spark); err != nil {
		return err
	}
	for _, peer := range []*side{deltaRS, spark} {
		alone, err := withoutStart(peer, peer.name+" once started")
		if err != nil {
			return err
		}
		c.addSides("", alone)
		c.addRatio(c.work, peer, us)
		c.addRatio(c.work, alone, us)
		if ours, theirs := c.written[us.name], c.written[peer.name]; ours > 0 {
			c.addFigure(fmt.Sprintf("%s: bytes written, deltasync ÷ %s", c.work, peer.name),
				fmt.Sprintf("%s (%s and %s)", ratio(ours, theirs), mebibytes(ours), mebibytes(theirs)))
		}
	}
	return nil
}

func (c *chore) deltasync() *side {
	return c.side("deltasync", func(table string) []string { return []string{c.binary("cli"), c.command, table} })
}

// side leaves its copies until the end: for some minutes after a deletion, ext4 can be several times slower.
func (c *chore) side(name string, command func(table string) []string) *side {
	return &side{name: name, run: func(ctx context.Context) (sample, error) {
		table, err := os.MkdirTemp(c.scratch, c.command+"-")
		if err != nil {
			return sample{}, err
		}
		if err := linkTree(c.original, table); err != nil {
			return sample{}, err
		}
		if _, err := output(exec.CommandContext(ctx, c.python(), upkeepScript, "warm", table)); err != nil {
			return sample{}, err
		}
		s, err := c.measure(ctx, nil, command(table)...)
		if err != nil {
			return s, err
		}
		written, err := output(
			exec.CommandContext(ctx, c.python(), upkeepScript, "check", c.command, table, c.original),
		)
		if err != nil {
			return s, err
		}
		c.written[name], err = strconv.ParseInt(written, 10, 64)
		return s, err
	}}
}

// linkTree copies a table by hard links, but for the one file that a writer may change in place.
func linkTree(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		source, target := filepath.Join(from, path), filepath.Join(to, path)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(target, 0o777)
		case entry.Name() != "_last_checkpoint":
			return os.Link(source, target)
		}
		content, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		return os.WriteFile(target, content, 0o666)
	})
}
