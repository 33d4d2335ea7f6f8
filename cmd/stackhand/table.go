package main

import (
	"strings"
	"unicode/utf8"
)

type cell struct {
	text  string
	style style
}

// table prints rows in columns. A cell that is wider than most would make every
// line as long, so it pushes its own line out instead.
func (c *console) table(rows [][]cell) {
	const widest = 52
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			row[i].text = plain(row[i].text)
			if width := utf8.RuneCountInString(row[i].text); width <= widest {
				widths[i] = max(widths[i], width)
			}
		}
	}
	for _, row := range rows {
		line, at, next := "", 0, 0
		for i, cell := range row {
			if i > 0 {
				gap := max(2, next-at)
				line, at = line+strings.Repeat(" ", gap), at+gap
			}
			line, at, next = line+c.paint(cell.style, cell.text), at+utf8.RuneCountInString(cell.text), next+widths[i]+2
		}
		c.printf("%s\n", strings.TrimRight(line, " "))
	}
}
