//! The report as one HTML file, with no scripts and nothing to fetch.

use anyhow::Result;
use html_escape::encode_text;
use plotters::style::RGBColor;

use super::model::Report;
use super::{plots, text};

pub fn html(report: &Report) -> Result<String> {
    let cards = [
        (text::whole(report.rate), "replies a second"),
        (format!("{:.2} ms", report.latency_ms.p50), "median latency"),
        (format!("{:.2} ms", report.latency_ms.p99), "99th percentile"),
        (format!("{:.2}%", report.error_share * 100.0), "no reply, 429 or 5xx"),
    ];
    let interrupted = report.interrupted.then(|| "the run was interrupted".to_owned());
    let notices = report.failures.iter().map(|failure| ("failed", failure));
    let notices =
        notices.chain(report.warnings.iter().chain(&interrupted).map(|one| ("warning", one)));
    Ok(format!(
        include_str!("report.html"),
        style = include_str!("report.css"),
        sale = encode_text(&report.sale),
        url = encode_text(&report.url),
        load = text::load(report),
        client = text::client(report),
        counts = text::counts(report),
        seconds = report.elapsed_seconds,
        cards = cards.map(|(figure, name)| format!("<li><b>{figure}</b>{name}</li>")).concat(),
        notices = String::from_iter(notices.map(|(kind, notice)| {
            format!(r#"<p class="{kind}"><b>{kind}:</b> {}</p>"#, encode_text(notice))
        })),
        table = table(report),
        legend = legend(report),
        throughput = plots::throughput(report)?,
        latency = plots::latency(report)?,
        search = search(report),
    ))
}

/// An outcome's name, after its colour in the plots. The row for them all has no colour.
fn labelled(report: &Report, rank: usize, name: &str) -> String {
    let RGBColor(red, green, blue) = plots::colour(rank);
    let alpha = u8::from(rank < report.outcomes.len());
    format!(r#"<i style="background:rgba({red},{green},{blue},{alpha})"></i>{}"#, encode_text(name))
}

fn legend(report: &Report) -> String {
    let outcomes = report.outcomes_by_count().into_iter().enumerate();
    outcomes
        .map(|(rank, (name, _))| format!("<span>{}</span>", labelled(report, rank, name)))
        .collect()
}

fn table(report: &Report) -> String {
    let mut table =
        format!("<tr>{}</tr>", text::COLUMNS.map(|name| format!("<th>{name}</th>")).concat());
    for (rank, [name, figures @ ..]) in text::rows(report).into_iter().enumerate() {
        table += &format!(
            "<tr><td>{}</td>{}</tr>",
            labelled(report, rank, &name),
            figures.map(|cell| format!("<td>{cell}</td>")).concat()
        );
    }
    table
}

fn search(report: &Report) -> String {
    let Some(search) = &report.search else { return String::new() };
    let steps = String::from_iter(search.steps.iter().map(|step| format!("<li>{step}</li>")));
    let result = text::search_result(report).unwrap_or_default();
    format!("<h2>Search</h2><p>{result}</p><ol>{steps}</ol>")
}
