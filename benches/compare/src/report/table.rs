//! Markdown tables, padded so that they also read in a terminal.

/// The first `text_columns` are aligned left, and the figures after them right.
pub fn table(head: &[&str], text_columns: usize, rows: &[Vec<String>]) -> String {
    let head: Vec<String> = head.iter().map(|&name| name.to_owned()).collect();
    let width = |column: usize| {
        rows.iter().chain([&head]).map(|row| row[column].chars().count()).fold(3, usize::max)
    };
    let rule = (0..head.len()).map(|column| match column < text_columns {
        true => "-".repeat(width(column)),
        false => "-".repeat(width(column) - 1) + ":",
    });
    let line = |row: &Vec<String>| {
        let cells = row.iter().enumerate().map(|(column, cell)| match column < text_columns {
            true => format!("| {cell:<0$} ", width(column)),
            false => format!("| {cell:>0$} ", width(column)),
        });
        cells.collect::<String>() + "|\n"
    };
    [&head, &rule.collect()].into_iter().chain(rows).map(line).collect()
}
