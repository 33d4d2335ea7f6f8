package main

import (
	"strings"
	"unicode/utf8"

	"github.com/stackhand/stackhand/internal/base/terminal"
)

type cell struct {
	text  string
	style style
}

func headerRow(titles ...string) []cell {
	row := make([]cell, len(titles))
	for i, title := range titles {
		row[i] = cell{text: title, style: bold}
	}
	return row
}

const (
	columnGap = 2
	// widestColumn keeps one long cell from making every line as long. Such a cell pushes its own line out.
	widestColumn = 52
)

// table prints rows in columns.
func (c *console) table(rows [][]cell) {
	widths := columnWidths(rows)
	for _, row := range rows {
		var line strings.Builder
		var position, columnStart int
		for i, cell := range row {
			if i > 0 {
				gap := max(columnGap, columnStart-position)
				line.WriteString(strings.Repeat(" ", gap))
				position += gap
			}
			line.WriteString(c.paint(cell.style, terminal.Plain(cell.text)))
			position += cell.width()
			columnStart += widths[i] + columnGap
		}
		c.printf("%s\n", strings.TrimRight(line.String(), " "))
	}
}

func columnWidths(rows [][]cell) []int {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			if cell.width() <= widestColumn {
				widths[i] = max(widths[i], cell.width())
			}
		}
	}
	return widths
}

func (c cell) width() int {
	return utf8.RuneCountInString(terminal.Plain(c.text))
}
