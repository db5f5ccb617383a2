//! A figure as data, and its drawing: kuva lays out the axes, contours and legend, and writes SVG or PDF.

use std::fmt::Write;

use kuva::backend::pdf::PdfBackend;
use kuva::backend::svg::SvgBackend;
use kuva::plot::{ContourPlot, ScatterPlot};
use kuva::render::layout::{ComputedLayout, Layout};
use kuva::render::plots::Plot;
use kuva::render::render::{PathData, Primitive, Scene, TextAnchor, render_multiple};
use kuva::render::theme::Theme;

use super::axis::Axis;
use crate::error::{Error, Result};

pub type Point = [f64; 2];

/// `report.css` swaps these three for their dark forms.
pub const INK: &str = "#222222";
pub const MUTED: &str = "#8a8f98";
const GRID: &str = "#e4e6ea";

const WIDTH: f64 = 600.0;
const HEIGHT: f64 = 400.0;
const TEXT: u32 = 13;
/// A generous mean width of a character at that size.
const LETTER: f64 = 7.6;

pub struct Chart {
    /// Its file's name, without an extension.
    pub name: String,
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub contours: Option<Contours>,
    pub series: Vec<Series>,
}

pub struct Contours {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    /// Row by row.
    pub heights: Vec<f64>,
    pub levels: Vec<f64>,
}

#[derive(Clone)]
pub struct Style {
    pub color: String,
    pub is_dashed: bool,
}

impl Style {
    pub fn solid(color: &str) -> Self {
        Self { color: color.into(), is_dashed: false }
    }
}

pub struct Series {
    pub label: String,
    pub has_legend: bool,
    /// The page hides the series that share it together.
    pub key: Option<usize>,
    pub style: Style,
    /// The first stands for the series in the legend.
    pub marks: Vec<Mark>,
}

impl Series {
    pub fn new(label: &str, style: Style, marks: Vec<Mark>) -> Self {
        Self { label: label.into(), has_legend: !label.is_empty(), key: None, style, marks }
    }
}

pub enum Mark {
    Line(Vec<Point>),
    /// With their diameter.
    Dots(Vec<Point>, f64),
    /// Many translucent dots.
    Cloud(Vec<Point>),
    Crosses(Vec<Point>),
    /// An outline to fill.
    Band(Vec<Point>),
    Text(Point, String),
}

/// Text that kuva shows as it is, within `most` characters.
fn plain(text: &str, most: usize) -> String {
    let mut shown: String = text
        .chars()
        .map(|c| if c.is_control() || ['\u{fffe}', '\u{ffff}'].contains(&c) { ' ' } else { c })
        .take(most)
        .collect();
    if text.chars().count() > most {
        shown.pop();
        shown.push('…');
    }
    // Between dollars, it would be read as mathematics.
    shown.replace('$', "\\$")
}

fn text([x, y]: Point, content: String, anchor: TextAnchor, size: u32) -> Primitive {
    Primitive::Text { x: x.round(), y: y.round(), content, size, anchor, rotate: None, bold: false, color: None }
}

fn group(attributes: String) -> Primitive {
    Primitive::GroupStart { transform: None, title: None, extra_attrs: Some(attributes) }
}

impl Chart {
    pub fn svg(&self) -> String {
        let scene = self.scene();
        let view = format!("<svg viewBox=\"0 0 {} {}\" role=\"img\" ", scene.width, scene.height);
        SvgBackend::new().render_scene(&scene).replacen("<svg ", &view, 1)
    }

    pub fn pdf(&self) -> Result<Vec<u8>> {
        PdfBackend::new()
            .render_scene(&self.scene())
            .map_err(|cause| Error::new(format!("cannot draw {} as PDF: {cause}", self.name)))
    }

    fn layout(&self) -> Layout {
        let theme = Theme {
            axis_color: INK.into(),
            tick_color: INK.into(),
            text_color: INK.into(),
            grid_color: GRID.into(),
            ..Theme::light()
        };
        let (x, y) = (self.x.range, self.y.range);
        let x_ticks = if self.x.tick_width(6) > 7 { 3 } else { 6 };
        Layout::new((x[0], x[1]), (y[0], y[1]))
            .with_theme(theme)
            .with_font_family("DejaVu Sans, Verdana, sans-serif")
            .with_width(WIDTH)
            .with_height(HEIGHT)
            .with_force_margins(38.0 + LETTER * self.y.tick_width(6) as f64, 24.0)
            .with_force_margins_y(34.0, 52.0)
            .with_tick_size(TEXT)
            .with_label_size(TEXT + 1)
            .with_show_grid(self.contours.is_none())
            .with_x_label(plain(&self.x.label, 60))
            .with_y_label(plain(&self.y.label, 40))
            .with_x_axis_min(x[0])
            .with_x_axis_max(x[1])
            .with_y_axis_min(y[0])
            .with_y_axis_max(y[1])
            .with_x_tick_step(self.x.tick_step(x_ticks))
            .with_y_tick_step(self.y.tick_step(6))
            .with_x_tick_format(self.x.tick_format())
            .with_y_tick_format(self.y.tick_format())
    }

    fn scene(&self) -> Scene {
        let layout = self.layout();
        let frame = ComputedLayout::from_layout(&layout);
        let contours = self.contours.iter().map(|Contours { x, y, heights, levels }| {
            let on = |axis: &Axis, values: &[f64]| values.iter().map(|value| axis.position(*value)).collect();
            let plot = ContourPlot::new().with_grid(
                heights.chunks(x.len()).map(<[_]>::to_vec).collect(),
                on(&self.x, x),
                on(&self.y, y),
            );
            Plot::Contour(plot.with_levels(levels).with_line_color(MUTED).with_line_width(0.6))
        });
        // With no plot at all, kuva would draw no axes.
        let mut scene = render_multiple(contours.chain([Plot::Scatter(ScatterPlot::new())]).collect(), layout);
        // kuva's clip has the same id in every figure, which would clash in the page.
        scene.elements.retain(|element| !matches!(element, Primitive::ClipStart { .. } | Primitive::ClipEnd));
        let (left, top, width, height) = (frame.margin_left, frame.margin_top, frame.plot_width(), frame.plot_height());
        let clip =
            format!("x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\"", left - 4.0, top - 4.0, width + 8.0, height + 8.0);
        scene.defs = vec![format!("<clipPath id=\"clip-{}\"><rect {clip}/></clipPath>", self.name)];
        scene.add(text([WIDTH / 2.0, 19.0], plain(&self.title, 74), TextAnchor::Middle, TEXT + 1));

        // The page's script turns pixels back into values with these.
        let scale = |axis: &Axis, from: f64, to: f64| {
            format!("{from} {to} {} {} {:e}", axis.range[0], axis.range[1], axis.unit)
        };
        let (x, y) = (scale(&self.x, left, left + width), scale(&self.y, top + height, top));
        let rounded = "stroke-linecap=\"round\" stroke-linejoin=\"round\"";
        scene.add(group(format!(
            "class=\"plot\" data-x=\"{x}\" data-y=\"{y}\" clip-path=\"url(#clip-{})\" {rounded}",
            self.name
        )));
        let pixel = |[x, y]: Point| [frame.map_x(self.x.position(x)), frame.map_y(self.y.position(y))];
        let key = |series: &Series| series.key.map(|key| format!(" data-run=\"{key}\"")).unwrap_or_default();
        // Of runs that share a path, the shorter is drawn over the longer.
        let mut layers: Vec<_> = self.series.iter().collect();
        for runs in layers.chunk_by_mut(|a, b| a.key.is_some() && b.key.is_some()) {
            runs.sort_by_key(|run| match run.marks.first() {
                Some(Mark::Line(points)) => std::cmp::Reverse(points.len()),
                _ => std::cmp::Reverse(0),
            });
        }
        for series in layers {
            let title = Some(series.label.replace(char::is_control, " ")).filter(|label| !label.is_empty());
            scene.add(Primitive::GroupStart {
                transform: None,
                title,
                extra_attrs: Some(format!("class=\"series\"{}", key(series))),
            });
            series.marks.iter().for_each(|mark| mark.draw(&mut scene, &series.style, &pixel));
            scene.add(Primitive::GroupEnd);
        }
        scene.add(Primitive::GroupEnd);

        // Below the axes, where it covers nothing. kuva's own entries could not be told apart by the page.
        let listed: Vec<_> = self.series.iter().filter(|series| series.has_legend).collect();
        let longest = listed.iter().map(|series| series.label.chars().count().min(68)).max().unwrap_or(0);
        let column = 46.0 + LETTER * longest as f64;
        let columns = (((WIDTH - 20.0) / column) as usize).clamp(1, listed.len().max(1));
        for (index, series) in listed.iter().enumerate() {
            let x = (WIDTH - column * columns as f64).max(0.0) / 2.0 + 10.0 + column * (index % columns) as f64;
            let y = HEIGHT + 10.0 + 20.0 * (index / columns) as f64;
            scene.add(group(format!("class=\"legend\"{} {rounded}", key(series))));
            series
                .marks
                .iter()
                .take(1)
                .for_each(|mark| mark.swatch([x, y]).draw(&mut scene, &series.style, &|point| point));
            scene.add(text([x + 30.0, y + 4.5], plain(&series.label, 68), TextAnchor::Start, TEXT));
            scene.add(Primitive::GroupEnd);
        }
        scene.height = HEIGHT + 4.0 + 20.0 * listed.len().div_ceil(columns) as f64;
        scene
    }
}

impl Mark {
    fn swatch(&self, [x, y]: Point) -> Self {
        match self {
            Self::Line(_) | Self::Band(_) => Self::Line(vec![[x, y], [x + 22.0, y]]),
            Self::Crosses(_) => Self::Crosses(vec![[x + 11.0, y]]),
            _ => Self::Dots(vec![[x + 11.0, y]], 7.0),
        }
    }

    fn draw(&self, scene: &mut Scene, style: &Style, pixel: &dyn Fn(Point) -> Point) {
        let each = |points: &[Point], shape: &str| {
            let shown = points.iter().map(|point| pixel(*point)).filter(|at| at.iter().all(|value| value.abs() < FAR));
            shown.fold(String::new(), |mut path, [x, y]| {
                let _ = write!(path, "M{x:.1} {y:.1}{shape}");
                path
            })
        };
        let (d, stroke_width) = match self {
            Self::Line(points) => (polyline(points, pixel), 1.8),
            Self::Band(points) => (polyline(points, pixel) + "z", 0.0),
            Self::Dots(points, diameter) => (each(points, "h.01"), *diameter),
            Self::Cloud(points) => (each(points, "h.01"), if points.len() > 600 { 3.0 } else { 4.5 }),
            Self::Crosses(points) => (each(points, "m-4-4l8 8m0-8l-8 8"), 2.0),
            Self::Text(point, content) => {
                let [x, y] = pixel(*point);
                let (anchor, shift) = if x > 125.0 { (TextAnchor::End, -8.0) } else { (TextAnchor::Start, 8.0) };
                return scene.add(text(
                    [x + shift, if y > 60.0 { y - 12.0 } else { y + 20.0 }],
                    plain(content, 40),
                    anchor,
                    TEXT,
                ));
            }
        };
        if d.len() < 2 {
            return;
        }
        let is_band = matches!(self, Self::Band(_));
        scene.add(group(match self {
            Self::Cloud(_) => "stroke-opacity=\"0.55\"".into(),
            _ => format!("class=\"{}\"", if is_band { "band" } else { "mark" }),
        }));
        scene.add(Primitive::Path(Box::new(PathData {
            d,
            fill: is_band.then(|| (&style.color).into()),
            stroke: (&style.color).into(),
            stroke_width,
            opacity: is_band.then_some(0.18),
            stroke_dasharray: (style.is_dashed && matches!(self, Self::Line(_))).then(|| "6 5".into()),
        })));
        scene.add(Primitive::GroupEnd);
    }
}

/// Pixels beyond which renderers may lose a line.
const FAR: f64 = 1e4;

/// A path without the points that add less than a pixel. It breaks at a value that cannot be shown.
fn polyline(points: &[Point], pixel: &dyn Fn(Point) -> Point) -> String {
    let (mut path, mut last) = (String::new(), None::<Point>);
    for (index, at) in points.iter().map(|point| pixel(*point)).enumerate() {
        let reach = at[0].abs().max(at[1].abs());
        let (command, to) = match last {
            _ if !(at[0].is_finite() && at[1].is_finite()) => {
                last = None;
                continue;
            }
            None if reach > FAR => continue,
            None => ('M', at),
            Some(from) if reach > FAR => ('L', [0, 1].map(|k| from[k] + (at[k] - from[k]) * FAR / reach)),
            Some(from) if (at[0] - from[0]).hypot(at[1] - from[1]) < 1.2 && index + 1 < points.len() => continue,
            Some(_) => ('L', at),
        };
        let _ = write!(path, "{command}{:.1} {:.1}", to[0], to[1]);
        last = Some(at).filter(|_| reach <= FAR);
    }
    path
}
