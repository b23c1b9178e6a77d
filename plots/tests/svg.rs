//! The plots as their readers get them. Each is also written to Cargo's temporary folder, to look at.

use hetplots::{Axis, Chart, Comparison, Entry, Mark, Panel, Region, Series, Style};

fn keep(name: &str, svg: &str) {
    std::fs::write(format!("{}/{name}.svg", env!("CARGO_TARGET_TMPDIR")), svg).unwrap();
}

fn texts(svg: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(svg).unwrap();
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    texts.map(|node| node.text().unwrap_or("").trim().to_owned()).collect()
}

fn region(name: &str, start: f64, end: f64) -> Region {
    Region { name: name.into(), start, end }
}

fn power_chart(title: &str) -> Chart {
    Chart::new(title, Axis::linear("time (s)"), Axis::from_zero("power (W)"))
}

#[test]
fn a_gap_breaks_the_line_and_a_repeated_region_is_listed_once() {
    let mut chart = power_chart("./solver --size 4096");
    let watts =
        |t: f64| if (4.0..4.5).contains(&t) { f64::NAN } else { 120.0 + 500.0 * (t as u32 % 2) as f64 };
    let times = || (0..=400).map(|step| f64::from(step) / 50.0);
    chart.series.push(Series::new("gpu0", Style::Steps, times().map(|t| (t, watts(t))).collect()));
    chart.series.push(Series::new(
        "package0",
        Style::Line,
        times().map(|t| (t, 90.0 + 20.0 * t.sin())).collect(),
    ));
    chart.regions = vec![region("load", 0.0, 0.8), region("solve", 1.0, 7.5)];
    chart.regions.extend([1.0, 3.0, 5.0].map(|start| region("step", start, start + 1.0)));
    let svg = chart.svg();
    keep("power", &svg);
    assert_eq!(texts(&svg).iter().filter(|text| *text == "step").count(), 1);
    assert_eq!(svg.matches(r##"stroke="#0072B2" stroke-width="2""##).count(), 2);
}

#[test]
fn log_axes_have_short_ticks() {
    let mut chart = Chart::new("gemm", Axis::log("size"), Axis::log("speedup"));
    for (name, factor) in [("gpu", 1e-4), ("cpu", 2e-4)] {
        let points = [1e3, 1e4, 1e5, 1e6, 1e7].map(|size: f64| (size, size * factor));
        chart.series.push(Series::new(name, Style::LineAndDots, points.into()));
        chart.marks.push(Mark { label: format!("{name} breaks even"), at: (1.0 / factor, 1.0) });
    }
    chart.levels.push(1.0);
    keep("speedup", &chart.svg());
    let texts = texts(&chart.svg());
    assert!(["1k", "10M", "0.1", "gpu breaks even"].iter().all(|text| texts.contains(&text.to_string())));
}

#[test]
fn names_stay_text() {
    let name = "<script>&\"\u{1b}]]>";
    let mut chart = Chart::new(name, Axis::linear(name), Axis::linear(name));
    chart.series.push(Series::new(name, Style::Dots, vec![(1.0, 1.0)]));
    chart.regions.push(region(name, 0.0, 1.0));
    chart.marks.push(Mark { label: name.into(), at: (1.0, 1.0) });
    assert_eq!(texts(&chart.svg()).iter().filter(|text| *text == "<script>&\"\\u{1b}]]>").count(), 6);
}

#[test]
fn empty_flat_and_extreme_data_still_give_a_chart() {
    for axis in [Axis::linear("a"), Axis::from_zero("a"), Axis::log("a")] {
        for values in
            [&[][..], &[0.0], &[5.0, 5.0], &[f64::NAN, f64::INFINITY], &[-1e90, 1e-90, 1e90], &[1e-300]]
        {
            let mut chart = Chart::new("title", axis.clone(), axis.clone());
            chart.series.push(Series::new("s", Style::Steps, values.iter().map(|&v| (v, v)).collect()));
            assert!(texts(&chart.svg()).contains(&"title".into()));
        }
    }
}

#[test]
fn very_many_regions_give_a_small_file() {
    let mut chart = power_chart("many");
    chart.regions =
        (0..50_000).map(|i| region(&format!("r{}", i % 100), i.into(), f64::from(i) + 0.5)).collect();
    let svg = chart.svg();
    assert!(svg.len() < 400_000, "{}", svg.len());
    assert!(texts(&svg).contains(&"83 more".into()));
}

#[test]
fn a_comparison_shows_every_run_and_what_is_missing() {
    let entry = |mean: f64| {
        let runs = [0.9, 0.97, 1.0, 1.02, 1.11].map(|factor| mean * factor).into();
        Some(Entry { mean, error: Some(mean * 0.06), runs })
    };
    let comparison = Comparison {
        title: "3 commands, 5 runs each".into(),
        names: ["./solver --fast", "./solver", "python train.py --batch-size 64"].map(String::from).into(),
        panels: vec![
            Panel { axis: Axis::from_zero("time (s)"), entries: vec![entry(1.2), entry(2.0), entry(3.1)] },
            Panel { axis: Axis::from_zero("energy (J)"), entries: vec![entry(412.0), None, entry(380.0)] },
        ],
    };
    let svg = comparison.svg();
    keep("comparison", &svg);
    assert_eq!(svg.matches("<circle").count(), 25);
    assert!(texts(&svg).contains(&"not measured".into()));
}
