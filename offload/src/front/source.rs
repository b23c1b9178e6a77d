//! Preprocessed text, and a copy for the parser in which all that it cannot or need not read is blank.
//! Both have the same byte offsets.

use lang_c::ast::TranslationUnit;
use lang_c::driver::{Config, parse_preprocessed};
use logos::Logos;
use std::collections::HashSet;
use std::ops::Range;

const DEEPEST_NESTING: usize = 200;
const LONGEST_DECLARATION: usize = 1 << 18;
const MOST_PARSE_ERRORS: usize = 32;

/// Attributes that change neither a layout nor what code computes.
const HARMLESS: &str = "access alloc_align alloc_size always_inline artificial cold const constructor deprecated \
    destructor fallthrough flatten format format_arg hot leaf malloc maybe_unused noclone noinline noipa nonnull \
    nonstring noreturn nothrow pure returns_nonnull section sentinel unused used visibility warn_unused_result";

#[derive(Logos, Clone, Copy, PartialEq)]
#[logos(source = [u8], skip r"[ \t\r\n\f]+")]
enum Token {
    #[regex(br"#(?-u:[^\n])*")]
    Directive,
    #[regex(br"[A-Za-z0-9_$]+")]
    Word,
    #[regex(br#""((?-u:[^"\\\n])|\\(?-u:.))*""#)]
    #[regex(br"'((?-u:[^'\\\n])|\\(?-u:.))*'")]
    Quoted,
    #[regex(br"(?-u:.)", priority = 0)]
    Symbol,
}

/// A line marker of the preprocessor.
struct Marker {
    at: usize,
    file: String,
    line: usize,
}

/// A declaration or definition at file scope.
struct Item {
    span: Range<usize>,
    /// The words outside its braces, or all of them if it is no function.
    words: Vec<Range<usize>>,
    has_loop: bool,
}

#[derive(Default)]
pub struct Source {
    pub text: Vec<u8>,
    blanked: Vec<u8>,
    markers: Vec<Marker>,
    /// The offsets at which lines end.
    line_ends: Vec<usize>,
    system_files: HashSet<String>,
    items: Vec<Item>,
    /// Each without `#pragma`.
    pub pragmas: Vec<(Range<usize>, String)>,
    /// Where something was blanked that changes a declaration's meaning, and whether it is only an alignment.
    extensions: Vec<(usize, bool)>,
    /// The words of the system's declarations that the parser does not get.
    pub system_words: HashSet<String>,
    /// The words of declarations that it could not read.
    pub lost_words: HashSet<String>,
    /// Those of them that were in a `typedef`.
    pub lost_types: HashSet<String>,
    /// The functions with loops that it could not read.
    pub lost_functions: Vec<usize>,
}

impl Source {
    pub fn new(text: Vec<u8>) -> Self {
        let blanked = text.iter().map(|&byte| if byte.is_ascii() { byte } else { b'@' }).collect();
        let line_ends = (0..text.len()).filter(|&at| text[at] == b'\n').collect();
        let mut source = Self { blanked, line_ends, ..Self::default() };
        let mut tokens = Vec::new();
        for (token, span) in Token::lexer(&text).spanned() {
            match token {
                Ok(Token::Directive) => source.directive(&String::from_utf8_lossy(&text[span.clone()]), span),
                _ => tokens.push(span),
            }
        }
        source.text = text;
        let tokens = source.without_extensions(&tokens);
        source.split(&tokens);
        source
    }

    fn directive(&mut self, line: &str, span: Range<usize>) {
        self.blanked[span.clone()].fill(b' ');
        let line = line[1..].trim();
        if let Some(pragma) = line.strip_prefix("pragma") {
            self.pragmas.push((span, pragma.trim().into()));
        } else if let Some((number, rest)) = line.split_once(" \"")
            && let (Ok(line), Some((file, flags))) = (number.parse(), rest.rsplit_once('"'))
        {
            if flags.starts_with(" 1 3") {
                self.system_files.insert(file.into());
            }
            self.markers.push(Marker { at: span.end, file: file.into(), line });
        }
    }

    fn word(&self, span: &Range<usize>) -> &str {
        str::from_utf8(&self.text[span.clone()]).unwrap_or_default()
    }

    fn without_extensions(&mut self, tokens: &[Range<usize>]) -> Vec<Range<usize>> {
        let (mut kept, mut tokens) = (Vec::new(), tokens.iter().cloned());
        while let Some(token) = tokens.next() {
            let (mut blank, mut found) = (token.clone(), Vec::new());
            match self.word(&token) {
                "__attribute__" | "__attribute" => {
                    let mut depth = 0;
                    for inner in tokens.by_ref() {
                        match self.word(&inner).trim_matches('_') {
                            "(" => depth += 1,
                            ")" => depth -= 1,
                            name if depth != 2
                                || name == ","
                                || HARMLESS.split(' ').any(|known| known == name) => {}
                            name => found.push((inner.start, name == "aligned")),
                        }
                        blank.end = inner.end;
                        if depth <= 0 {
                            break;
                        }
                    }
                }
                "__extension__" => {}
                "__thread" => found.push((token.start, false)),
                "__int128" | "__int128_t" | "__uint128_t" | "__float128" | "__bf16" => {
                    self.extensions.push((token.start, false));
                    self.blanked[token.clone()]
                        .copy_from_slice(format!("{:1$}", "int", token.len()).as_bytes());
                    kept.push(token);
                    continue;
                }
                _ => {
                    kept.push(token);
                    continue;
                }
            }
            self.blanked[blank].fill(b' ');
            self.extensions.extend(found);
        }
        kept
    }

    /// Finds the items, and blanks those of the system that declare no type, and those beyond the limits.
    fn split(&mut self, tokens: &[Range<usize>]) {
        let (mut first, mut depth, mut deepest, mut body) = (0, 0usize, 0, None);
        for (index, token) in tokens.iter().enumerate() {
            let word = self.word(token);
            if word == "{" && depth == 0 && (index == first || self.word(&tokens[index - 1]) == ")") {
                body = Some(index);
            }
            match word {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth = depth.saturating_sub(1),
                _ => {}
            }
            deepest = deepest.max(depth);
            if depth > 0 || !(word == ";" || word == "}" && body.is_some()) {
                continue;
            }
            let has_loop =
                tokens[first..index].iter().any(|token| matches!(self.word(token), "for" | "while"));
            let words = tokens[first..body.unwrap_or(index)].to_vec();
            let item = Item { span: tokens[first].start..token.end, words, has_loop };
            let declares_type =
                body.is_none() && item.words.iter().any(|word| matches!(self.word(word), "typedef" | "{"));
            if !declares_type
                && self.system_files.contains(self.marker(token.start).map_or("", |marker| &marker.file))
            {
                self.system_words.extend(self.words_of(&item));
                let start = first.checked_sub(1).map_or(0, |before| tokens[before].end);
                let [from, to] =
                    [start, item.span.end].map(|at| self.extensions.partition_point(|found| found.0 < at));
                self.extensions.drain(from..to);
                self.blanked[item.span].fill(b' ');
            } else if deepest > DEEPEST_NESTING {
                self.lose(&item);
            } else {
                self.shorten_table(&item, body.is_none());
                self.items.push(item);
            }
            (first, deepest, body) = (index + 1, 0, None);
        }
    }

    /// Blanks a huge initialiser, as a kernel gets a variable's content at run time.
    fn shorten_table(&mut self, item: &Item, is_variable: bool) {
        if is_variable
            && item.span.len() > LONGEST_DECLARATION
            && let Some(equals) = item.words.iter().find(|word| self.word(word) == "=")
        {
            self.blanked[equals.start..item.span.end - 1].fill(b' ');
        }
    }

    fn words_of(&self, item: &Item) -> Vec<String> {
        item.words.iter().map(|word| self.word(word).into()).collect()
    }

    fn lose(&mut self, item: &Item) {
        let words = self.words_of(item);
        if words.iter().any(|word| word == "typedef") {
            self.lost_types.extend(words.clone());
        }
        self.lost_words.extend(words);
        self.lost_functions.extend(item.has_loop.then_some(item.span.start));
        self.blanked[item.span.clone()].fill(b' ');
    }

    /// Leaves out what does not parse. `None` if there is no loop, or too much is left out.
    pub fn parse(&mut self) -> Option<TranslationUnit> {
        for _ in 0..MOST_PARSE_ERRORS {
            self.items.iter().find(|item| item.has_loop)?;
            match parse_preprocessed(&Config::with_gcc(), String::from_utf8_lossy(&self.blanked).into()) {
                Ok(parsed) => return Some(parsed.unit),
                Err(error) => {
                    let at = self
                        .items
                        .partition_point(|item| item.span.end <= error.offset)
                        .min(self.items.len() - 1);
                    let item = self.items.remove(at);
                    self.lose(&item);
                }
            }
        }
        self.lost_functions
            .extend(self.items.iter().filter(|item| item.has_loop).map(|item| item.span.start));
        None
    }

    fn marker(&self, offset: usize) -> Option<&Marker> {
        self.markers[..self.markers.partition_point(|marker| marker.at <= offset)].last()
    }

    /// `file:line`
    pub fn place(&self, offset: usize) -> String {
        let (file, line) = self.file_and_line(offset);
        format!("{file}:{line}")
    }

    /// The file's name is escaped as in a C string.
    pub fn file_and_line(&self, offset: usize) -> (&str, usize) {
        let Some(marker) = self.marker(offset) else { return ("", 0) };
        let [first, last] = [marker.at, offset].map(|at| self.line_ends.partition_point(|&end| end < at));
        (&marker.file, (marker.line + last - first).saturating_sub(1))
    }

    /// The end of the last token before `offset`.
    pub fn token_end_before(&self, offset: usize) -> usize {
        self.blanked[..offset].trim_ascii_end().len()
    }

    /// The start of the first token from `offset` on.
    pub fn token_start_from(&self, offset: usize) -> usize {
        self.blanked.len() - self.blanked[offset..].trim_ascii_start().len()
    }

    /// The pragmas between `offset` and the token before it.
    pub fn pragmas_before(&self, offset: usize) -> &[(Range<usize>, String)] {
        let [first, end] = [self.token_end_before(offset), offset]
            .map(|at| self.pragmas.partition_point(|pragma| pragma.0.start < at));
        &self.pragmas[first..end]
    }

    /// Whether a declaration has an extension that is not understood.
    pub fn is_extended(&self, span: Range<usize>, alignment_matters: bool) -> bool {
        let first = self.extensions.partition_point(|found| found.0 < self.token_end_before(span.start));
        self.extensions[first..]
            .iter()
            .take_while(|found| found.0 < span.end)
            .any(|found| alignment_matters || !found.1)
    }
}
