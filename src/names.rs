//! Names made distinct by numbering.

use std::collections::HashMap;

/// The names in use, each with the last number that a copy of it got.
#[derive(Default)]
pub struct Taken(HashMap<String, usize>);

impl Taken {
    /// `name` if it is free, or else the first free `numbered(name, 2)`, `numbered(name, 3)`, …
    pub fn claim(&mut self, name: &str, numbered: fn(&str, usize) -> String) -> String {
        let mut free = name.to_owned();
        while self.0.contains_key(&free) {
            let last = self.0.entry(name.into()).or_default();
            *last += 1;
            free = numbered(name, *last);
        }
        self.0.insert(free.clone(), 1);
        free
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_numbered_name_avoids_one_that_was_given() {
        let mut taken = super::Taken::default();
        let names = ["a", "a_2", "a", "a"].map(|name| taken.claim(name, |name, copy| format!("{name}_{copy}")));
        assert_eq!(names, ["a", "a_2", "a_3", "a_4"]);
    }
}
