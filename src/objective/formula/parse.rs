//! The text of a formula to its tape.

use std::collections::HashMap;

use winnow::ascii::{float, multispace0};
use winnow::combinator::{Infix, Prefix, alt, expression, opt, peek, preceded};
use winnow::error::{EmptyError, ErrMode};
use winnow::token::{one_of, take_while};
use winnow::{Parser, Stateful};

use super::operations::{self, CONSTANTS, FUNCTIONS, Operation};
use super::{Formula, Node};
use crate::error::{Error, Result};

/// Keeps the recursive parser well inside any thread's stack.
const MAX_DEPTH: usize = 200;
/// The verdict takes eigenvalues of the Hessian, at a cost cubic in this.
const MAX_PARAMETERS: usize = 1000;

#[derive(Debug, Default)]
struct Builder<'a> {
    tape: Vec<Node>,
    parameters: HashMap<&'a str, usize>,
    depth: usize,
    /// The first fault, with the length of the text that follows it.
    fault: Option<(usize, Error)>,
}

type Input<'a> = Stateful<&'a str, Builder<'a>>;
type Failure = ErrMode<EmptyError>;
type Parsed<T = usize> = std::result::Result<T, Failure>;

impl Formula {
    pub fn parse(text: &str) -> Result<Self> {
        let mut input = Input { input: text, state: Builder::default() };
        let result = sum(&mut input).and_then(|result| {
            if input.trim_start().is_empty() {
                Ok(result)
            } else {
                Err(expected(&mut input, "an operator such as `*`"))
            }
        });
        let Builder { mut tape, parameters, fault, .. } = input.state;
        let Ok(result) = result else {
            let (rest, error) = fault.unwrap_or((0, Error::new("it is incomplete")));
            let position = text[..text.len() - rest].chars().count() + 1;
            return Err(error.context(format!("cannot read the formula at character {position}")));
        };
        if !(1..=MAX_PARAMETERS).contains(&parameters.len()) {
            return Err(Error::new(format!(
                "a formula needs from 1 to {MAX_PARAMETERS} parameters, and this has {}",
                parameters.len()
            )));
        }
        let mut names: Vec<_> = parameters.keys().copied().collect();
        // Shorter first within a stem, so that x2 comes before x10.
        names.sort_by_key(|name| (name.trim_end_matches(|c: char| c.is_ascii_digit()), name.len(), *name));
        names.iter().enumerate().for_each(|(j, name)| tape[parameters[name]] = Node::Parameter(j));
        Ok(Self { tape, result, names: names.into_iter().map(String::from).collect() })
    }
}

impl Builder<'_> {
    fn push(&mut self, node: Node) -> usize {
        self.tape.push(node);
        self.tape.len() - 1
    }

    fn apply(&mut self, operation: Operation, a: usize, b: usize) -> usize {
        match (self.tape[a], self.tape[b]) {
            (Node::Constant(a), Node::Constant(b)) => self.push(Node::Constant(operation(a, b).value)),
            _ => self.push(Node::Apply(operation, [a, b])),
        }
    }
}

fn fail(input: &mut Input, error: Error) -> Failure {
    let rest = input.trim_start().len();
    input.state.fault.get_or_insert((rest, error));
    ErrMode::Cut(EmptyError)
}

fn expected(input: &mut Input, what: &str) -> Failure {
    let found = input.trim_start().chars().next().map_or("the end".into(), |next| format!("`{next}`"));
    fail(input, Error::new(format!("expected {what}, found {found}")))
}

fn descend(input: &mut Input) -> Parsed<()> {
    input.state.depth += 1;
    if input.state.depth >= MAX_DEPTH {
        return Err(fail(input, Error::new(format!("it is nested {MAX_DEPTH} deep, which is the limit"))));
    }
    Ok(())
}

fn ascend(input: &mut Input, node: usize) -> Parsed {
    input.state.depth -= 1;
    Ok(node)
}

fn skip(input: &mut Input, symbol: char) -> Parsed<bool> {
    Ok(opt(preceded(multispace0, symbol)).parse_next(input)?.is_some())
}

fn sum(input: &mut Input) -> Parsed {
    expression(operand).prefix(prefix).infix(infix).parse_next(input)
}

fn prefix<'a>(input: &mut Input<'a>) -> Parsed<Prefix<Input<'a>, usize, Failure>> {
    let sign = preceded(multispace0, one_of(['+', '-', '−'])).parse_next(input)?;
    descend(input)?;
    Ok(match sign {
        '+' => Prefix(30, ascend),
        _ => Prefix(30, |input, a| {
            let node = input.state.apply(operations::NEGATE, a, a);
            ascend(input, node)
        }),
    })
}

fn infix<'a>(input: &mut Input<'a>) -> Parsed<Infix<Input<'a>, usize, Failure>> {
    let symbol = alt(("**".value('^'), preceded(opt('.'), one_of(['^', '*', '/', '+', '-', '−', '×', '·']))));
    Ok(match preceded(multispace0, symbol).parse_next(input)? {
        '+' => Infix::Left(10, |input, a, b| Ok(input.state.apply(operations::ADD, a, b))),
        '-' | '−' => Infix::Left(10, |input, a, b| Ok(input.state.apply(operations::SUBTRACT, a, b))),
        '/' => Infix::Left(20, |input, a, b| Ok(input.state.apply(operations::DIVIDE, a, b))),
        '^' => {
            descend(input)?;
            Infix::Right(40, |input, a, b| {
                let fixed = matches!(input.state.tape[b], Node::Constant(_));
                let node = input.state.apply(if fixed { operations::FIXED_POWER } else { operations::POWER }, a, b);
                ascend(input, node)
            })
        }
        _ => Infix::Left(20, |input, a, b| Ok(input.state.apply(operations::MULTIPLY, a, b))),
    })
}

fn operand(input: &mut Input) -> Parsed {
    multispace0.parse_next(input)?;
    match input.chars().next() {
        Some('(') => Ok(arguments(input, 1)?[0]),
        Some(first) if first.is_alphabetic() || first == '_' => named(input),
        Some('0'..='9' | '.') => match float::<_, f64, Failure>(input) {
            Ok(value) => Ok(input.state.push(Node::Constant(value))),
            Err(_) => Err(expected(input, "the rest of a number")),
        },
        // Backtracking hands a sign over to `prefix`.
        Some('+' | '-' | '−') => Err(ErrMode::Backtrack(EmptyError)),
        _ => Err(expected(input, "a number, a name or `(`")),
    }
}

/// `count` expressions in parentheses.
fn arguments(input: &mut Input, count: usize) -> Parsed<Vec<usize>> {
    skip(input, '(')?;
    descend(input)?;
    let mut nodes = Vec::new();
    for argument in 1..=count {
        nodes.push(sum(input)?);
        let end = if argument == count { ')' } else { ',' };
        if !skip(input, end)? {
            return Err(expected(input, &format!("`{end}` or an operator")));
        }
    }
    input.state.depth -= 1;
    Ok(nodes)
}

fn named(input: &mut Input) -> Parsed {
    // A superscript counts as numeric, and must not turn x² into a new parameter.
    let name = take_while(1.., |c: char| c.is_alphabetic() || c.is_ascii_digit() || c == '_').parse_next(input)?;
    let called = peek(|input: &mut Input| skip(input, '(')).parse_next(input)?;
    match (FUNCTIONS.iter().find(|function| function.0 == name), called) {
        (Some(&(_, count, operation)), true) => {
            let nodes = arguments(input, count)?;
            Ok(input.state.apply(operation, nodes[0], nodes[count - 1]))
        }
        (Some(_), false) => Err(expected(input, &format!("`(` after `{name}`"))),
        (None, true) => {
            let known: Vec<_> = FUNCTIONS.iter().map(|function| function.0).collect();
            Err(fail(
                input,
                Error::new(format!("`{name}` is no function, and a product needs a `*`")).suggest(name, &known),
            ))
        }
        (None, false) => {
            let Builder { tape, parameters, .. } = &mut input.state;
            let constant = CONSTANTS.iter().find(|constant| constant.0 == name);
            let mut push = |node| {
                tape.push(node);
                tape.len() - 1
            };
            Ok(match constant {
                Some(&(_, value)) => push(Node::Constant(value)),
                None => *parameters.entry(name).or_insert_with(|| push(Node::Parameter(0))),
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(text: &str) -> String {
        Formula::parse(text).unwrap_err().to_string()
    }

    #[test]
    fn a_fault_names_its_place_and_cause() {
        assert!(fault("x^3 - 2x").ends_with("character 8: expected an operator such as `*`, found `x`"));
        assert!(fault("(x + 1").ends_with("character 7: expected `)` or an operator, found the end"));
        assert!(fault("x + * 2").contains("character 5"));
        assert!(fault("sine(x)").contains("`sine` is no function"));
        assert!(fault("x²").contains("found `²`"));
        assert!(fault("max(x)").contains("expected `,`"));
        assert!(fault("1 + 2").contains("this has 0"));
    }

    #[test]
    fn depth_is_limited_and_length_is_not() {
        for opening in ["(", "-", "x^", "sin("] {
            assert!(fault(&(opening.repeat(100_000) + "x")).contains("nested 200 deep"));
        }
        assert!(Formula::parse(&("(".repeat(199) + "x" + &")".repeat(199))).is_ok());
        assert!(Formula::parse(&("-x^2 + ".repeat(100_000) + "x")).is_ok());
    }
}
