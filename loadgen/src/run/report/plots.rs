//! The HTML report's two plots, as SVG.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::model::Report;
use super::text::whole;

const SIZE: (u32, u32) = (920, 280);
const INK: RGBColor = RGBColor(70, 76, 86);
const GRID: RGBColor = RGBColor(228, 231, 235);
/// The Okabe-Ito colours, which colour-blind readers can tell apart.
const PALETTE: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(240, 228, 66),
];
const POINTS_PER_CURVE: u32 = 240;

type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

struct Axis {
    title: &'static str,
    range: std::ops::Range<f64>,
    ticks: usize,
    label: fn(&f64) -> String,
}

/// The colour of the outcome at `rank` in [`Report::outcomes_by_count`].
pub fn colour(rank: usize) -> RGBColor {
    PALETTE[rank % PALETTE.len()]
}

/// Replies per second, stacked by outcome.
pub fn throughput(report: &Report) -> Result<String> {
    let interval = report.interval_seconds;
    let mut stacked: Vec<f64> = Vec::new();
    let mut layers = Vec::new();
    for (_, outcome) in report.outcomes_by_count() {
        stacked.resize(outcome.timeline.len(), 0.0);
        for (rate, &count) in stacked.iter_mut().zip(&outcome.timeline) {
            *rate += count as f64 / interval;
        }
        layers.push(stacked.clone());
    }
    let peak = stacked.iter().copied().fold(1.0, f64::max);
    let seconds = |seconds: &f64| format!("{}", (seconds * 1000.0).round() / 1000.0);
    // A last, partial interval would look like a collapse in throughput.
    let end = (report.elapsed_seconds / interval + 1e-6).floor().max(1.0);
    let x = Axis { title: "seconds", range: 0.0..end * interval, ticks: 12, label: seconds };
    let y =
        Axis { title: "replies a second", range: 0.0..peak * 1.05, ticks: 6, label: |y| whole(*y) };
    plot(x, y, |chart| {
        for (rank, layer) in layers.iter().enumerate().rev() {
            let steps = layer.iter().take(end as usize).enumerate().flat_map(|(index, &rate)| {
                [index, index + 1].map(|edge| (edge as f64 * interval, rate))
            });
            chart.draw_series(AreaSeries::new(steps, 0.0, colour(rank)))?;
        }
        Ok(())
    })
}

/// Latency against percentile, with each further nine given the same width.
pub fn latency(report: &Report) -> Result<String> {
    let nines = (report.latencies.0.len().max(100) as f64).log10().ceil().min(6.0);
    let percentile = |nines: &f64| {
        let decimals = (nines.round() as usize).saturating_sub(2);
        format!("{:.decimals$}%", 100.0 * quantile(*nines))
    };
    let x = Axis {
        title: "percentile",
        range: 0.0..nines,
        ticks: nines as usize + 1,
        label: percentile,
    };
    let range = 0.0..report.latency_ms.max.max(0.01) * 1.05;
    let label = |millis: &f64| format!("{}", (millis * 1000.0).round() / 1000.0);
    plot(x, Axis { title: "milliseconds", range, ticks: 6, label }, |chart| {
        for (rank, (_, outcome)) in report.outcomes_by_count().into_iter().enumerate() {
            // A curve ends where its outcome has too few replies to say more.
            let reach = (outcome.count.max(10) as f64).log10().min(nines);
            let curve = (0..=POINTS_PER_CURVE)
                .map(|point| reach * f64::from(point) / f64::from(POINTS_PER_CURVE))
                .map(|nines| (nines, outcome.latencies.millis_at(quantile(nines))));
            chart.draw_series(LineSeries::new(curve, colour(rank).stroke_width(2)))?;
        }
        Ok(())
    })
}

fn quantile(nines: f64) -> f64 {
    1.0 - 0.1_f64.powf(nines)
}

fn plot(x: Axis, y: Axis, draw: impl FnOnce(&mut Chart) -> Result<()>) -> Result<String> {
    let mut svg = String::new();
    {
        let area: DrawingArea<_, Shift> =
            SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin(8)
            .margin_right(32)
            .x_label_area_size(42)
            .y_label_area_size(84)
            .build_cartesian_2d(x.range, y.range)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(GRID)
            .axis_style(INK)
            .label_style(("sans-serif", 15).into_font().color(&INK))
            .x_desc(x.title)
            .y_desc(y.title)
            .x_labels(x.ticks)
            .y_labels(y.ticks)
            .x_label_formatter(&x.label)
            .y_label_formatter(&y.label)
            .draw()?;
        draw(&mut chart)?;
        area.present()?;
    }
    Ok(svg)
}
