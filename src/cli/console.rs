//! What reaches the terminal: results on stdout, and progress and remarks on stderr.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};

use crate::error::{Error, Result};
use crate::pipeline::execute::Status;
use crate::reference::verdict::Outcome;

/// A reader that has gone, such as `head`, is no failure.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(Error::new(format!("cannot print: {cause}"))),
        _ => Ok(()),
    }
}

pub fn say(remark: impl Display) {
    let _ = writeln!(anstream::stderr(), "{remark}");
}

pub fn error(error: &Error) {
    say(format!("{error:?}").trim_end());
}

/// Prints lines whose first word may have a colour. anstream drops it under `NO_COLOR`, and off a terminal.
pub fn print_tagged(text: &str) -> Result<()> {
    let line = |line: &str| {
        let (indent, rest) = line.split_at(line.len() - line.trim_start().len());
        let (tag, rest) = rest.split_at(rest.find(' ').unwrap_or(rest.len()));
        let color = |color: AnsiColor| color.on_default();
        let (style, is_whole) = match (Outcome::named(tag), tag) {
            (Some(Outcome::Converged), _) | (_, "ok" | "accepted" | "best") => (color(AnsiColor::Green), false),
            (Some(Outcome::Diverged), _) | (_, "changed" | "missing" | "orphaned" | "failed") => {
                (color(AnsiColor::Red), false)
            }
            (Some(_), _) | (_, "warning") => (color(AnsiColor::Yellow), false),
            (_, "note") => (color(AnsiColor::Cyan), false),
            (_, "problem") => (Style::new().bold(), true),
            (_, "outcome" | "method") => (Style::new().dimmed(), true),
            _ if line.starts_with('+') => (color(AnsiColor::Green), true),
            _ if line.starts_with('-') => (color(AnsiColor::Red), true),
            _ => (Style::new(), false),
        };
        let (styled, plain) = if is_whole { (rest, "") } else { ("", rest) };
        format!("{indent}{style}{tag}{styled}{style:#}{plain}\n")
    };
    print(&text.lines().map(line).collect::<String>())
}

/// Does `work`, with a progress bar if that takes long and stderr is a terminal.
pub fn with_progress<T>(label: &str, work: impl FnOnce(&Status) -> T) -> T {
    let status = &Status::default();
    if !std::io::stderr().is_terminal() {
        return work(status);
    }
    let (alive, ended) = channel::<()>();
    let show = move || {
        let is_busy = |wait| ended.recv_timeout(Duration::from_millis(wait)) == Err(RecvTimeoutError::Timeout);
        if !is_busy(400) {
            return;
        }
        let bar = ProgressBar::new_spinner().with_message(label.to_owned());
        let counting = ProgressStyle::with_template("{bar:24} {pos}/{len} runs  {elapsed}  {wide_msg}");
        while is_busy(100) {
            if let (runs @ 1.., Ok(style), Ok(run)) = (status.runs.load(Relaxed), &counting, status.current.lock()) {
                bar.set_message(format!("iteration {} of {run}", status.iteration.load(Relaxed)));
                bar.set_length(runs as u64);
                bar.set_style(style.clone());
                bar.set_position(status.finished.load(Relaxed) as u64);
            }
            bar.tick();
        }
        bar.finish_and_clear();
    };
    std::thread::scope(|scope| {
        scope.spawn(show);
        let _alive = alive;
        work(status)
    })
}
