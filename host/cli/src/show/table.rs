use std::fmt;

use console::{measure_text_width, style};

/// Columns lined up with spaces. Those that hold only amounts are set to the right.
pub(crate) struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Self {
        Self { rows: vec![headings.into_iter().map(str::to_owned).collect()] }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().map(|cell| super::one_line(&cell)).collect());
    }

    /// The table, or `otherwise` if it has no rows.
    pub(crate) fn or(&self, otherwise: &str) -> String {
        if self.rows.len() > 1 { self.to_string() } else { otherwise.to_owned() }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let column = |at: usize| self.rows.iter().filter_map(move |row| row.get(at));
        let is_amount = |cell: &String| {
            cell.is_empty() || cell == "unpriced" || cell.starts_with(|c: char| c.is_ascii_digit() || "$≥".contains(c))
        };
        let layout = |at| {
            (
                column(at).map(|cell| measure_text_width(cell)).max().unwrap_or(0),
                at > 0 && column(at).skip(1).all(is_amount),
            )
        };
        let used = |&at: &usize| column(at).skip(1).any(|cell| !cell.is_empty());
        let columns: Vec<_> = (0..self.rows[0].len()).filter(used).map(|at| (at, layout(at))).collect();
        for (number, row) in self.rows.iter().enumerate() {
            let mut line = String::new();
            for &(at, (width, is_right)) in &columns {
                let cell = row.get(at).map_or("", String::as_str);
                let padding = " ".repeat(width - measure_text_width(cell));
                line.extend(if is_right { [&*padding, cell, "  "] } else { [cell, &*padding, "  "] });
            }
            match number {
                0 => writeln!(f, "{}", style(line.trim_end()).dim())?,
                _ => writeln!(f, "{}", line.trim_end())?,
            }
        }
        Ok(())
    }
}
