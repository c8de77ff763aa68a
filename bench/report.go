package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/deltasync/deltasync/internal/testkit/awstest"
)

const mebibyte = 1 << 20

// report gathers the rows of the Markdown tables.
type report struct {
	setup, appendix                  string
	sides, ratios, figures, requests [][]string
}

// addRatio divides what a costs by what b does.
func (r *report) addRatio(work string, a, b *side) {
	r.ratios = append(r.ratios, []string{
		work, a.name + " ÷ " + b.name, ratio(a.wall(), b.wall()), ratio(a.cpu(), b.cpu()), ratio(a.peak(), b.peak()),
	})
}

// ratio is empty where a side lacks the figure.
func ratio[N ~int64](a, b N) string {
	if a == 0 || b == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f×", float64(a)/float64(b))
}

func (r *report) addFigure(what, measured string) {
	r.figures = append(r.figures, []string{what, measured})
}

func (r *report) addSides(work string, sides ...*side) {
	for _, s := range sides {
		walls := s.sorted(wallOf)
		r.sides = append(r.sides, []string{
			work, s.name, strconv.Itoa(len(walls)), duration(s.wall()),
			duration(walls[0]) + " to " + duration(walls[len(walls)-1]),
			duration(s.cpu()), mebibytes(s.peak()),
		})
		work = ""
	}
}

func (r *report) addRequests(work string, requests []awstest.Request) {
	counts := map[string]int{}
	for _, request := range requests {
		counts[request.Operation]++
	}
	var kinds []string
	for _, operation := range slices.Sorted(maps.Keys(counts)) {
		kinds = append(kinds, fmt.Sprintf("%s %s", thousands(counts[operation]), operation))
	}
	r.requests = append(r.requests, []string{work, thousands(len(requests)), strings.Join(kinds, ", ")})
}

func (r *report) markdown() string {
	blocks := []string{
		r.setup,
		markdownTable(r.sides, "Work", "Side", "Runs", "Median", "Range", "CPU", "Peak memory"),
		markdownTable(r.ratios, "Work", "Ratio", "Time", "CPU", "Peak memory"),
		markdownTable(r.figures, "Figure", "Measured"),
		markdownTable(r.requests, "Work", "Requests", "Of which"),
		r.appendix,
	}
	return strings.Join(slices.DeleteFunc(blocks, func(block string) bool { return block == "" }), "\n\n") + "\n"
}

func markdownTable(rows [][]string, header ...string) string {
	if len(rows) == 0 {
		return ""
	}
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |" }
	lines := []string{line(header), strings.Repeat("|---", len(header)) + "|"}
	for _, row := range rows {
		lines = append(lines, line(row))
	}
	return strings.Join(lines, "\n")
}

func duration(d time.Duration) string {
	switch {
	case d == 0:
		return ""
	case d < time.Second:
		return fmt.Sprintf("%.0f ms", d.Seconds()*1000)
	case d < 10*time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func mebibytes(n int64) string {
	if n == 0 {
		return ""
	}
	return thousands(int((n+mebibyte/2)/mebibyte)) + " MiB"
}

func thousands(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}
