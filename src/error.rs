//! The crate's one error type: a cause, and where known a place and a remedy.

use std::fmt::{self, Display};
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use miette::{Diagnostic, LabeledSpan, NamedSource, SourceCode};

/// A result whose error is oca's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Bad input, or a failure of the machine.
pub struct Error(Box<Details>);

#[derive(Default)]
struct Details {
    message: String,
    help: Option<String>,
    key: Option<String>,
    place: Option<(NamedSource<String>, Range<usize>)>,
}

impl Error {
    /// An error that states its cause.
    pub fn new(message: impl Display) -> Self {
        Self(Box::new(Details { message: message.to_string(), ..Details::default() }))
    }

    /// An error in the setting `key`, such as `stop.step`.
    pub(crate) fn setting(key: &str, message: impl Display) -> Self {
        Self::new(message).or_key(key)
    }

    pub(crate) fn file(action: &str, path: &Path, cause: impl Display) -> Self {
        Self::new(format!("cannot {action} {}: {cause}", path.display()))
    }

    /// Adds a remedy.
    pub fn help(mut self, help: impl Display) -> Self {
        self.0.help = Some(help.to_string());
        self
    }

    pub(crate) fn more_help(self, more: &str) -> Self {
        let help = self.0.help.as_ref().map(|help| format!("{help}\n{more}"));
        Self(Box::new(Details { help, ..*self.0 }))
    }

    /// Suggests the nearest of `known` to a name that is none of them, or else lists them.
    pub(crate) fn suggest<S: AsRef<str>>(self, name: &str, known: &[S]) -> Self {
        let known = known.iter().map(AsRef::as_ref);
        let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
        match known.clone().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(nearest) if likeness(nearest) > 0.8 => self.help(format!("did you mean `{nearest}`?")),
            Some(_) => self.help(format!("the choices are {}", list(known))),
            None => self,
        }
    }

    pub(crate) fn context(mut self, context: impl Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Blames the setting `key`, unless a more precise one is blamed already.
    pub(crate) fn or_key(mut self, key: &str) -> Self {
        self.0.key.get_or_insert_with(|| key.to_owned());
        self
    }

    pub(crate) fn with_key(mut self, key: &str) -> Self {
        self.0.key = Some(key.to_owned());
        self
    }

    pub(crate) fn key(&self) -> Option<&str> {
        self.0.key.as_deref()
    }

    /// Points at `span` of the text of the file `name`.
    pub(crate) fn at(mut self, name: &str, text: &str, span: Range<usize>) -> Self {
        self.0.place = Some((NamedSource::new(name, text.to_owned()), span));
        self
    }
}

/// Fails with an error in the setting `key` unless the condition holds.
macro_rules! require {
    ($condition:expr, $key:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::setting($key, format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// The value in `cell`, made on first use unless that fails.
pub(crate) fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    // Made outside the cell's lock, since a thread that waits in rayon may come back here for other work.
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

/// Names in backticks, cut short where there are too many to read.
pub(crate) fn list<S: Display>(names: impl IntoIterator<Item = S>) -> String {
    const MOST: usize = 60;
    let mut names = names.into_iter();
    let mut shown: Vec<_> = names.by_ref().take(MOST).map(|name| format!("`{name}`")).collect();
    if let hidden @ 1.. = names.count() {
        shown.push(format!("and {hidden} more"));
    }
    shown.join(", ")
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        miette::GraphicalReportHandler::new().with_wrap_lines(false).render_report(f, self)
    }
}

impl std::error::Error for Error {}

impl Diagnostic for Error {
    fn help<'a>(&'a self) -> Option<Box<dyn Display + 'a>> {
        Some(Box::new(self.0.help.as_ref()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.0.place.as_ref()?.0)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let span = self.0.place.as_ref()?.1.clone();
        Some(Box::new(std::iter::once(LabeledSpan::new_primary_with_span(None, span))))
    }
}
