//! What the value of each attribute becomes: a feature, a label or a cell of text.

use rustc_hash::FxHashMap;

use super::header::{Attribute, AttributeKind};
use super::words::{intact, is_quote, word};
use crate::data::cursor::{Cursor, is_blank, shown};
use crate::data::{Labelled, libsvm};
use crate::{Error, Result, invalid};

/// What the caller wants of an attribute.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A number or a no/yes flag is one feature; another nominal is one for each of its values.
    Feature,
    /// An action, which is right for the rows that say 1 or yes.
    Label,
    /// Its value is the right action.
    Class,
    /// Kept as written, in [`Arff::cells`].
    Cells,
    Ignored,
}

/// The rows of an ARFF text.
#[derive(Debug, Default)]
pub struct Arff {
    pub data: Labelled,
    /// `attribute`, or `attribute=value`, for each feature.
    pub feature_names: Vec<String>,
    /// A column for each attribute with [`Role::Cells`].
    pub cells: Vec<Vec<Option<String>>>,
    /// How many values were `?`. They are left out, as zeros are.
    pub missing: usize,
    /// How many rows had a weight other than 1, which is not kept.
    pub weighted: usize,
}

/// The declared values of a nominal attribute, for finding a value's place among them.
#[derive(Default)]
struct Places {
    exact: FxHashMap<Vec<u8>, usize>,
    /// In lower case; `None` where two values differ only in case.
    folded: FxHashMap<Vec<u8>, Option<usize>>,
    have_spaces: bool,
    flag: Option<Vec<bool>>,
}

impl Places {
    fn new(attribute: &Attribute, values: &[String]) -> Self {
        let mut places = Self {
            flag: attribute.flag(),
            ..Self::default()
        };
        for (place, value) in values.iter().enumerate() {
            places.exact.insert(value.clone().into(), place);
            let folded = places.folded.entry(value.to_lowercase().into());
            folded.and_modify(|x| *x = None).or_insert(Some(place));
            places.have_spaces |= value.contains(' ');
        }
        places
    }

    fn find(&self, value: &[u8]) -> Result<usize> {
        let folded = || String::from_utf8_lossy(value).to_lowercase();
        let respelled = || Some(libsvm::whole_float(value)?.to_string());
        (self.exact.get(value).copied())
            .or_else(|| *self.folded.get(folded().as_bytes())?)
            .or_else(|| self.exact.get(respelled()?.as_bytes()).copied())
            .ok_or_else(|| invalid!("{} is not one of its declared values", shown(value)))
    }
}

/// How an attribute's values are read. The first three are nearly all the values of large files.
enum ValueParser {
    Number,
    BitFeature,
    BitLabel,
    Nominal(Box<Places>),
    Word,
}

struct Destination {
    role: Role,
    reading: ValueParser,
    /// Its first feature or action, or its column of cells.
    target: u32,
}

pub struct Columns<'a> {
    attributes: &'a [Attribute],
    columns: Vec<Destination>,
    /// The attributes that store something even when a sparse row omits them.
    never_empty: Vec<usize>,
    classes: FxHashMap<String, u32>,
    cell_count: usize,
    pub arff: Arff,
}

impl<'a> Columns<'a> {
    pub fn new(attributes: &'a [Attribute], roles: &[Role]) -> Result<Self> {
        if roles.len() != attributes.len() {
            return Err(invalid!("roles must have an entry for each attribute"));
        }
        let mut columns = Self {
            attributes,
            columns: Vec::new(),
            never_empty: Vec::new(),
            classes: FxHashMap::default(),
            cell_count: 0,
            arff: Arff::default(),
        };
        for (attribute, &role) in std::iter::zip(attributes, roles) {
            columns.add(attribute, role).map_err(within(attribute))?;
        }
        columns.arff.data.features.width = columns.arff.feature_names.len();
        Ok(columns)
    }

    fn add(&mut self, attribute: &Attribute, role: Role) -> Result<()> {
        let (arff, name, flag) = (&mut self.arff, &attribute.name, attribute.flag());
        let is_one_number = flag.is_some() || attribute.kind == AttributeKind::Numeric;
        let target = match role {
            Role::Feature => arff.feature_names.len(),
            Role::Label | Role::Class => arff.data.actions.len(),
            Role::Cells | Role::Ignored => arff.cells.len(),
        } as u32;
        match (role, &attribute.kind) {
            (Role::Feature, _) if is_one_number => arff.feature_names.push(name.clone()),
            (Role::Feature, AttributeKind::Nominal(values)) => {
                (arff.feature_names).extend(values.iter().map(|value| format!("{name}={value}")));
            }
            (Role::Feature, _) => return Err(invalid!("a string or a date is not a number")),
            (Role::Label, _) if is_one_number => {
                arff.data.add_action(intact(name.as_bytes())?)?;
            }
            (Role::Label, _) => {
                return Err(invalid!(
                    "its values are not 0 and 1, so the file is not multi-label. \
                     To take its values as the actions, name it with --label"
                ));
            }
            (Role::Class, AttributeKind::Nominal(values)) => {
                for value in values {
                    arff.data.add_action(value.clone())?;
                }
            }
            (Role::Cells, _) => arff.cells.push(Vec::new()),
            (Role::Class | Role::Ignored, _) => {}
        }
        let reading = match (role, &attribute.kind) {
            (Role::Feature, AttributeKind::Numeric) => ValueParser::Number,
            (Role::Label, AttributeKind::Numeric) => ValueParser::BitLabel,
            (Role::Feature, _) if attribute.is_bit() => ValueParser::BitFeature,
            (Role::Label, _) if attribute.is_bit() => ValueParser::BitLabel,
            (_, AttributeKind::Nominal(values)) => {
                ValueParser::Nominal(Places::new(attribute, values).into())
            }
            _ => ValueParser::Word,
        };
        let is_empty_by_default = match role {
            Role::Feature | Role::Label => is_one_number && flag.is_none_or(|is_yes| !is_yes[0]),
            Role::Class | Role::Cells => false,
            Role::Ignored => true,
        };
        if !is_empty_by_default {
            self.never_empty.push(self.columns.len());
        }
        self.columns.push(Destination {
            role,
            reading,
            target,
        });
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.columns.len()
    }

    pub fn stored(&self) -> usize {
        let data = &self.arff.data;
        data.features.values.len() + data.labels.values.len() + self.cell_count
    }

    /// Stores the value at the cursor.
    #[inline(always)]
    pub fn read(&mut self, attribute: usize, line: &mut Cursor) -> Result<()> {
        let is_bare = matches!(line.peek(), b'0'..=b'9' | b'-');
        let stored = match self.columns[attribute].reading {
            ValueParser::Number | ValueParser::BitFeature | ValueParser::BitLabel if is_bare => {
                line.number().and_then(|x| self.store_number(attribute, x))
            }
            _ => self.read_other(attribute, *line).map(|end| *line = end),
        };
        stored.map_err(|error| within(&self.attributes[attribute])(error))
    }

    #[inline(always)]
    fn store_number(&mut self, attribute: usize, value: f32) -> Result<()> {
        let (column, data) = (&self.columns[attribute], &mut self.arff.data);
        match column.reading {
            ValueParser::Number => data.features.push(column.target, value),
            _ if value != 0.0 && value != 1.0 => Err(invalid!("{value} is neither 0 nor 1")),
            ValueParser::BitFeature => data.features.push(column.target, value),
            _ => data.labels.push(column.target, value),
        }
    }

    #[inline(never)]
    fn read_other<'l>(&mut self, attribute: usize, mut line: Cursor<'l>) -> Result<Cursor<'l>> {
        let may_have_spaces = match &self.columns[attribute].reading {
            ValueParser::Nominal(places) => places.have_spaces,
            _ => matches!(
                self.attributes[attribute].kind,
                AttributeKind::String | AttributeKind::Date(_)
            ),
        };
        let is_quoted = is_quote(line.peek());
        let value = word(&mut line, |byte| match byte {
            b' ' => !may_have_spaces,
            _ => is_blank(byte) || matches!(byte, b',' | b'}'),
        })?;
        let is_missing = !is_quoted && matches!(&value[..], b"?" | b"");
        self.store_word(attribute, (!is_missing).then_some(&value))?;
        Ok(line)
    }

    fn store_word(&mut self, attribute: usize, value: Option<&[u8]>) -> Result<()> {
        let (column, arff) = (&self.columns[attribute], &mut self.arff);
        let kind = &self.attributes[attribute].kind;
        if column.role == Role::Ignored {
            return Ok(());
        }
        let Some(value) = value else {
            arff.missing += 1;
            if column.role == Role::Cells {
                arff.cells[column.target as usize].push(None);
            }
            return Ok(());
        };
        match (column.role, &column.reading, kind) {
            (Role::Cells, reading, _) => {
                let cell = match (reading, kind) {
                    (ValueParser::Nominal(places), AttributeKind::Nominal(all)) => {
                        all[places.find(value)?].clone()
                    }
                    (_, AttributeKind::Numeric) => finite(value).and_then(|_| intact(value))?,
                    _ => intact(value)?,
                };
                arff.cells[column.target as usize].push(Some(cell));
                self.cell_count += 1;
                Ok(())
            }
            (role, ValueParser::Nominal(places), _) => {
                let place = places.find(value)?;
                let matrix = match role {
                    Role::Feature => &mut arff.data.features,
                    _ => &mut arff.data.labels,
                };
                match &places.flag {
                    Some(is_yes) if role != Role::Class => {
                        matrix.push(column.target, f32::from(is_yes[place]))
                    }
                    _ => matrix.push(column.target + place as u32, 1.0),
                }
            }
            (Role::Class, _, kind) => {
                let name = match (kind, libsvm::whole_float(value)) {
                    (AttributeKind::Numeric, Some(whole)) => whole.to_string(),
                    (AttributeKind::Numeric, None) => {
                        return Err(invalid!(
                            "{} is not a whole number, so it names no action. \
                             Name the class attribute with --label",
                            shown(value)
                        ));
                    }
                    _ => intact(value)?,
                };
                let action = match self.classes.get(&name) {
                    Some(&known) => known,
                    None => arff.data.add_action(name.clone())?,
                };
                self.classes.insert(name, action);
                arff.data.labels.push(action, 1.0)
            }
            _ => self.store_number(attribute, finite(value)?),
        }
    }

    /// What a sparse row omits is 0 or, for a nominal attribute, its first value.
    pub fn fill_omitted(&mut self, is_omitted: impl Fn(usize) -> bool) -> Result<()> {
        for place in 0..self.never_empty.len() {
            let (attribute, attributes) = (self.never_empty[place], self.attributes);
            if is_omitted(attribute) {
                let value = match &attributes[attribute].kind {
                    AttributeKind::Nominal(values) => Some(values[0].as_bytes()),
                    AttributeKind::Numeric => Some(&b"0"[..]),
                    AttributeKind::String | AttributeKind::Date(_) => None,
                };
                self.store_word(attribute, value)?;
            }
        }
        Ok(())
    }

    pub fn finished(mut self) -> Result<Arff> {
        self.arff.data = self.arff.data.finished()?;
        Ok(self.arff)
    }
}

fn finite(word: &[u8]) -> Result<f32> {
    match str::from_utf8(word.trim_ascii()).map(str::parse::<f32>) {
        Ok(Ok(value)) if value.is_finite() => Ok(value),
        _ => Err(invalid!(
            "{} is not a finite number (a missing value is written ?)",
            shown(word)
        )),
    }
}

/// Names the attribute in an error.
fn within(attribute: &Attribute) -> impl Fn(Error) -> Error {
    |error| match error {
        Error::Invalid(fault) => invalid!("attribute {}: {fault}", shown(&attribute.name)),
        other => other,
    }
}
