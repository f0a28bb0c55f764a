//! Residual histories as an SVG.

use krylith::Report;
use plotters::prelude::*;

pub fn histories(reports: &[&Report]) -> anyhow::Result<String> {
    let curve = |report: &&Report| {
        let points = report.history.iter().map(|point| (point.iterations, point.reduction));
        points.filter(|(_, reduction)| reduction.is_normal()).collect::<Vec<_>>()
    };
    let curves: Vec<_> = reports.iter().map(curve).collect();
    let (iterations, low, high) = curves.iter().flatten().fold((1.0, 0.1, 1.0), |(iterations, low, high), point| {
        (point.0.max(iterations), point.1.min(low), point.1.max(high))
    });
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (800, 500)).into_drawing_area();
        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&area)
            .margin(20)
            .x_label_area_size(45)
            .y_label_area_size(65)
            .build_cartesian_2d(0.0..iterations, (low / 2.0..high * 2.0).log_scale())?;
        chart
            .configure_mesh()
            .light_line_style(TRANSPARENT)
            .label_style(("sans-serif", 16))
            .x_desc("iterations")
            .y_desc("‖r‖ / ‖b‖")
            .y_label_formatter(&|reduction| format!("{reduction:.0e}"))
            .draw()?;
        for (index, curve) in curves.into_iter().enumerate() {
            chart.draw_series(LineSeries::new(curve, Palette99::pick(index).stroke_width(2)))?;
        }
        area.present()?;
    }
    Ok(svg)
}
