//! The types that a file declares. `profiler.*` are async-profiler's, and the others the JDK's.
//!
//! async-profiler's converter goes by the order of the fields and not by their names, so that order is fixed.

/// What a number means.
#[derive(Clone, Copy)]
pub struct Unit {
    pub annotation: Type,
    pub value: &'static str,
}

pub struct Field {
    pub name: &'static str,
    pub label: &'static str,
    pub of: Type,
    pub unit: Option<Unit>,
    pub is_array: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It is stored where it is used.
    Value,
    /// It is stored once in a pool, and used by its number.
    Constant,
    /// Such a constant, which readers replace with its only field.
    SimpleConstant,
    Annotation,
    /// An annotation that gives a unit.
    ContentType,
    /// With its label and its category.
    Event(&'static str, &'static [&'static str]),
}

macro_rules! types {
    ($($type:ident: $name:literal, $role:expr, [$($field:expr),*];)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        #[allow(clippy::enum_variant_names, reason = "they are JFR's names")]
        pub enum Type {
            $($type),*
        }

        impl Type {
            pub const ALL: &[Self] = &[$(Self::$type),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            pub fn role(self) -> Role {
                [$($role),*][self as usize]
            }

            pub fn fields(self) -> Vec<Field> {
                use Type::*;
                match self {
                    $($type => vec![$($field),*]),*
                }
            }
        }
    };
}

impl Type {
    /// The records 0 and 1 are the metadata and the pools.
    pub fn id(self) -> u64 {
        self as u64 + 2
    }
}

const fn field(name: &'static str, label: &'static str, of: Type) -> Field {
    Field { name, label, of, unit: None, is_array: false }
}

const fn array(name: &'static str, label: &'static str, of: Type) -> Field {
    Field { is_array: true, ..field(name, label, of) }
}

const fn measure(name: &'static str, label: &'static str, unit: Unit) -> Field {
    Field { unit: Some(unit), ..field(name, label, Type::Long) }
}

const MOMENT: Unit = Unit { annotation: Type::Timestamp, value: "TICKS" };
const SPAN: Unit = Unit { annotation: Type::Timespan, value: "TICKS" };
const BYTES: Unit = Unit { annotation: Type::DataAmount, value: "BYTES" };

const START: Field = measure("startTime", "Start Time", MOMENT);
const DURATION: Field = measure("duration", "Duration", SPAN);
const THREAD: Field = field("eventThread", "Event Thread", Type::Thread);
const SAMPLED_THREAD: Field = field("sampledThread", "Thread", Type::Thread);
const STACK: Field = field("stackTrace", "Stack Trace", Type::StackTrace);
const STATE: Field = field("state", "Thread State", Type::ThreadState);
const OBJECT_CLASS: Field = field("objectClass", "Object Class", Type::Class);
const ADDRESS: Field = field("address", "Address", Type::Long);
const NAME: Field = field("name", "Name", Type::Symbol);
const MODIFIERS: Field = field("modifiers", "Access Modifiers", Type::Int);
const VALUE: Field = field("value", "", Type::String);

const APPLICATION: &[&str] = &["Java Application"];
const PROFILING: &[&str] = &["Java Virtual Machine", "Profiling"];

types! {
    Boolean: "boolean", Role::Value, [];
    Int: "int", Role::Value, [];
    Long: "long", Role::Value, [];
    String: "java.lang.String", Role::Value, [];

    Label: "jdk.jfr.Label", Role::Annotation, [VALUE];
    Category: "jdk.jfr.Category", Role::Annotation, [array("value", "", String)];
    ContentType: "jdk.jfr.ContentType", Role::Annotation, [];
    Timestamp: "jdk.jfr.Timestamp", Role::ContentType, [VALUE];
    Timespan: "jdk.jfr.Timespan", Role::ContentType, [VALUE];
    DataAmount: "jdk.jfr.DataAmount", Role::ContentType, [VALUE];

    Symbol: "jdk.types.Symbol", Role::SimpleConstant, [field("string", "String", String)];
    FrameType: "jdk.types.FrameType", Role::SimpleConstant, [field("description", "Description", String)];
    ThreadState: "jdk.types.ThreadState", Role::SimpleConstant, [field("name", "Name", String)];
    Thread: "java.lang.Thread", Role::Constant, [
        field("osName", "OS Thread Name", String), field("osThreadId", "OS Thread Id", Long),
        field("javaName", "Java Thread Name", String), field("javaThreadId", "Java Thread Id", Long)
    ];
    Package: "jdk.types.Package", Role::Constant, [NAME];
    ClassLoader: "jdk.types.ClassLoader", Role::Constant, [field("type", "Type", Class), NAME];
    Class: "java.lang.Class", Role::Constant, [
        field("classLoader", "Class Loader", ClassLoader), NAME, field("package", "Package", Package), MODIFIERS
    ];
    Method: "jdk.types.Method", Role::Constant, [
        field("type", "Type", Class), NAME, field("descriptor", "Descriptor", Symbol), MODIFIERS,
        field("hidden", "Hidden", Boolean)
    ];
    StackFrame: "jdk.types.StackFrame", Role::Value, [
        field("method", "Java Method", Method), field("lineNumber", "Line Number", Int),
        field("bytecodeIndex", "Bytecode Index", Int), field("type", "Frame Type", FrameType)
    ];
    StackTrace: "jdk.types.StackTrace", Role::Constant, [
        field("truncated", "Truncated", Boolean), array("frames", "Stack Frames", StackFrame)
    ];

    ExecutionSample: "jdk.ExecutionSample", Role::Event("Method Profiling Sample", PROFILING), [
        START, SAMPLED_THREAD, STACK, STATE
    ];
    WallClockSample: "profiler.WallClockSample", Role::Event("Wall Clock Sample", PROFILING), [
        START, SAMPLED_THREAD, STACK, STATE, field("samples", "Samples", Int), measure("timeSpan", "Time Span", SPAN)
    ];
    MonitorEnter: "jdk.JavaMonitorEnter", Role::Event("Java Monitor Blocked", APPLICATION), [
        START, DURATION, THREAD, STACK, field("monitorClass", "Monitor Class", Class),
        field("previousOwner", "Previous Monitor Owner", Thread), ADDRESS
    ];
    ThreadPark: "jdk.ThreadPark", Role::Event("Java Thread Park", APPLICATION), [
        START, DURATION, THREAD, STACK, field("parkedClass", "Class Parked On", Class),
        measure("timeout", "Park Timeout", Unit { annotation: Timespan, value: "NANOSECONDS" }),
        measure("until", "Park Until", Unit { annotation: Timestamp, value: "MILLISECONDS_SINCE_EPOCH" }), ADDRESS
    ];
    AllocationSample: "jdk.ObjectAllocationSample", Role::Event("Object Allocation Sample", APPLICATION), [
        START, THREAD, STACK, OBJECT_CLASS, measure("weight", "Sample Weight", BYTES)
    ];
    LiveObject: "profiler.LiveObject", Role::Event("Live Object", APPLICATION), [
        START, THREAD, STACK, OBJECT_CLASS, measure("allocationSize", "Sample Weight", BYTES),
        measure("allocationTime", "Allocation Time", MOMENT)
    ];
    Malloc: "profiler.Malloc", Role::Event("Native Allocation Sample", &["Java Virtual Machine", "Native Memory"]), [
        START, THREAD, STACK, ADDRESS, measure("size", "Sample Weight", BYTES)
    ];
    Pause: "jdk.GCPhasePause", Role::Event("GC Phase Pause", &["Java Virtual Machine", "GC", "Phases"]), [
        START, DURATION, THREAD, field("gcId", "GC Identifier", Int), field("name", "Name", String)
    ];
    Compilation: "jdk.Compilation", Role::Event("Compilation", &["Java Virtual Machine", "Compiler"]), [
        // The JDK spells `succeded` so.
        START, DURATION, THREAD, field("method", "Method", Method), field("succeded", "Succeeded", Boolean),
        field("isOsr", "On Stack Replacement", Boolean), measure("codeSize", "Compiled Code Size", BYTES),
        field("compiler", "Compiler", String)
    ];
}
