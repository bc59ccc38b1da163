//! Tokens to a tree, by recursive descent from the loosest construct to the tightest.

use super::hints::error;
use super::lexer::{Token, tokens};
use super::{Binary, Kind, Lambda, Literal, Node, Span, Step, Unary};
use crate::SyntaxError;
use crate::limits::{Limit, SOURCE_BYTES};
use crate::number::Arithmetic;

/// Boxed to keep the frames of the recursion small.
type Parsed<T> = Result<T, Box<SyntaxError>>;

pub(crate) fn parse(source: &str) -> Result<Node, SyntaxError> {
    Limit::SourceBytes.check(source.len()).map_err(|limit| SyntaxError {
        offset: source.floor_char_boundary(SOURCE_BYTES),
        message: limit.to_string(),
        hint: None,
    })?;
    let mut parser = Parser { source, tokens: tokens(source)?, at: 0, nesting: 0, lambdas: Vec::new() };
    let root = parser.sequence().map_err(|error| *error)?;
    if *parser.peek() == Token::End { Ok(root) } else { Err(*parser.expected("an operator")) }
}

struct Parser<'s> {
    source: &'s str,
    tokens: Vec<(Token<'s>, Span)>,
    /// Never moves past `Token::End`.
    at: usize,
    nesting: usize,
    /// The parameters of the lambdas around the current token, outermost first.
    lambdas: Vec<Vec<&'s str>>,
}

impl<'s> Parser<'s> {
    fn sequence(&mut self) -> Parsed<Node> {
        let start = self.offset();
        let mut nodes = Vec::new();
        loop {
            let node = self.assignment()?;
            let more = self.eat(';');
            if !more && nodes.is_empty() {
                return Ok(node);
            }
            nodes.push(node);
            if !more {
                return Ok(self.node(start, Kind::Sequence(nodes)));
            }
        }
    }

    fn assignment(&mut self) -> Parsed<Node> {
        let target = self.lambda()?;
        if !self.eat('=') {
            return Ok(target);
        }
        let value = Box::new(self.nested(Self::assignment)?);
        Ok(self.node(target.span.start, Kind::Assign { target: Box::new(target), value }))
    }

    fn lambda(&mut self) -> Parsed<Node> {
        let start = self.offset();
        let Some((names, length)) = self.parameters() else { return self.choice() };
        let parameters = Limit::Parameters.check(names.len()).map_err(|limit| self.error(limit))?;
        self.at += length;
        self.lambdas.push(names);
        let body = Box::new(self.nested(Self::lambda)?);
        self.lambdas.pop();
        Ok(self.node(start, Kind::Lambda(Lambda { parameters, body })))
    }

    /// If a lambda starts here: its parameters, and the number of tokens up to its body.
    fn parameters(&self) -> Option<(Vec<&'s str>, usize)> {
        let mut ahead = match &self.tokens[self.at..] {
            [(Token::Name(name), _), (Token::Arrow, _), ..] => return Some((vec![name], 2)),
            [(Token::Mark('('), _), (Token::Mark(')'), _), (Token::Arrow, _), ..] => return Some((Vec::new(), 3)),
            [(Token::Mark('('), _), rest @ ..] => rest,
            _ => return None,
        };
        let mut names = Vec::new();
        while let [(Token::Name(name), _), (Token::Mark(mark), _), rest @ ..] = ahead {
            names.push(*name);
            match (mark, rest) {
                (',', _) => ahead = rest,
                (')', [(Token::Arrow, _), ..]) => return Some((names, self.tokens.len() - self.at - rest.len() + 1)),
                _ => break,
            }
        }
        None
    }

    fn choice(&mut self) -> Parsed<Node> {
        let start = self.offset();
        let mut arms = Vec::new();
        let mut last = self.binary(0)?;
        while self.eat('?') {
            arms.push((last, self.nested(Self::choice)?));
            self.expect(':')?;
            last = self.binary(0)?;
        }
        Ok(if arms.is_empty() { last } else { self.node(start, Kind::Choice { arms, otherwise: Box::new(last) }) })
    }

    /// Operands joined by operators of precedence `lowest` or tighter.
    fn binary(&mut self, lowest: u8) -> Parsed<Node> {
        let mut first = self.unary()?;
        while let Some(level) = self.operator().map(Binary::precedence).filter(|level| *level >= lowest) {
            let mut rest = Vec::new();
            while let Some(operator) = self.operator().filter(|operator| operator.precedence() == level) {
                self.at += 1;
                rest.push((operator, self.binary(level + 1)?));
            }
            first = self.node(first.span.start, Kind::Chain { first: Box::new(first), rest });
        }
        Ok(first)
    }

    fn operator(&self) -> Option<Binary> {
        if let Token::Binary(operator) = self.peek() { Some(*operator) } else { None }
    }

    fn unary(&mut self) -> Parsed<Node> {
        let start = self.offset();
        let operator = match self.peek() {
            Token::Unary(operator) => *operator,
            Token::Binary(Binary::Arithmetic(Arithmetic::Subtract)) => Unary::Negate,
            _ => return self.path(),
        };
        self.at += 1;
        let operand = Box::new(self.nested(Self::unary)?);
        Ok(self.node(start, Kind::Unary(operator, operand)))
    }

    fn path(&mut self) -> Parsed<Node> {
        let mut node = self.primary()?;
        let mut steps = Vec::new();
        if matches!(node.kind, Kind::Variable { .. } | Kind::Parameter { .. } | Kind::Lambda(_)) {
            while self.eat('(') {
                steps.push(Step::Call(self.items(')')?));
            }
        }
        while let Some(step) = self.step()? {
            steps.push(step);
        }
        if steps.is_empty() {
            return Ok(node);
        }
        // `(a.b).c` is the same path as `a.b.c`.
        if let Kind::Path { steps: earlier, .. } = &mut node.kind {
            earlier.append(&mut steps);
            return Ok(self.node(node.span.start, node.kind));
        }
        Ok(self.node(node.span.start, Kind::Path { base: Box::new(node), steps }))
    }

    fn step(&mut self) -> Parsed<Option<Step>> {
        let step = Step::Key(if self.eat('.') {
            let (start, &Token::Name(name)) = (self.offset(), self.peek()) else { return Err(self.expected("a name")) };
            self.at += 1;
            self.node(start, Kind::Literal(Literal::Text(name.into())))
        } else if self.eat('[') {
            self.enclosed(']')?
        } else {
            return Ok(None);
        });
        Ok(Some(match step.constant_key() {
            Some(name) if self.eat('(') => Step::Method { name: name.into(), arguments: self.items(')')? },
            _ => step,
        }))
    }

    fn primary(&mut self) -> Parsed<Node> {
        let start = self.offset();
        let kind = if self.eat('(') {
            self.enclosed(')')?.kind
        } else if self.eat('[') {
            Kind::List(self.items(']')?)
        } else if self.eat('{') {
            self.set_or_map()?
        } else {
            self.atom()?
        };
        Ok(self.node(start, kind))
    }

    fn atom(&mut self) -> Parsed<Kind> {
        let kind = match self.peek() {
            Token::Literal(literal) => Kind::Literal(literal.clone()),
            Token::Name(name) => self.resolve(name),
            _ => return Err(self.expected("a value")),
        };
        self.at += 1;
        Ok(kind)
    }

    fn resolve(&self, name: &str) -> Kind {
        for (up, parameters) in self.lambdas.iter().rev().enumerate() {
            if let Some(index) = parameters.iter().rposition(|parameter| *parameter == name) {
                return Kind::Parameter { up, index };
            }
        }
        if name == "Math" { Kind::Math } else { Kind::Variable { name: name.into(), offset: self.offset() } }
    }

    fn set_or_map(&mut self) -> Parsed<Kind> {
        if self.eat('}') {
            return Ok(Kind::Set(Vec::new()));
        }
        let mut key = self.nested(Self::sequence)?;
        if *self.peek() != Token::Mark(':') {
            return self.more_items(key, '}').map(Kind::Set);
        }
        let mut entries = Vec::new();
        loop {
            self.expect(':')?;
            entries.push((key, self.nested(Self::sequence)?));
            if !self.eat(',') {
                return self.expect('}').map(|()| Kind::Map(entries));
            }
            key = self.nested(Self::sequence)?;
        }
    }

    fn items(&mut self, close: char) -> Parsed<Vec<Node>> {
        if self.eat(close) {
            return Ok(Vec::new());
        }
        let first = self.nested(Self::sequence)?;
        self.more_items(first, close)
    }

    fn more_items(&mut self, first: Node, close: char) -> Parsed<Vec<Node>> {
        let mut items = vec![first];
        while self.eat(',') {
            items.push(self.nested(Self::sequence)?);
        }
        self.expect(close).map(|()| items)
    }

    fn enclosed(&mut self, close: char) -> Parsed<Node> {
        let node = self.nested(Self::sequence)?;
        self.expect(close).map(|()| node)
    }

    /// All recursion that the source can repeat without end passes through here.
    fn nested(&mut self, rule: fn(&mut Self) -> Parsed<Node>) -> Parsed<Node> {
        self.nesting = Limit::Nesting.check(self.nesting + 1).map_err(|limit| self.error(limit))?;
        let node = rule(self);
        self.nesting -= 1;
        node
    }

    /// A node that ends with the last token taken.
    fn node(&self, start: usize, kind: Kind) -> Node {
        Node { kind, span: start..self.tokens[self.at - 1].1.end }
    }

    fn peek(&self) -> &Token<'s> {
        &self.tokens[self.at].0
    }

    fn offset(&self) -> usize {
        self.tokens[self.at].1.start
    }

    fn eat(&mut self, mark: char) -> bool {
        let found = *self.peek() == Token::Mark(mark);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, mark: char) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.expected(&format!("`{mark}`"))) }
    }

    fn expected(&self, wanted: &str) -> Box<SyntaxError> {
        self.error(match &self.tokens[self.at] {
            (Token::End, _) => format!("expected {wanted}, but the expression ends"),
            (Token::Literal(Literal::Text(_)), _) => format!("expected {wanted}, found a string"),
            (_, span) => format!("expected {wanted}, found `{}`", &self.source[span.clone()]),
        })
    }

    fn error(&self, message: impl ToString) -> Box<SyntaxError> {
        Box::new(error(self.source, self.offset(), message))
    }
}
