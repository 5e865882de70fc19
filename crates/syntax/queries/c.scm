; C++ builds on this.

(function_definition
  declarator: [
    (function_declarator declarator: (_) @name @typed) @merged
    (pointer_declarator declarator: (function_declarator declarator: (_) @name @typed) @merged)
    (pointer_declarator declarator: (pointer_declarator declarator: (function_declarator declarator: (_) @name @typed) @merged))
  ]
  body: (_) @body) @definition.function
(declaration declarator: [(function_declarator declarator: (identifier) @name) @merged (pointer_declarator declarator: (function_declarator declarator: (identifier) @name) @merged)]) @definition.function
(field_declaration declarator: [(function_declarator declarator: (field_identifier) @name) @merged (pointer_declarator declarator: (function_declarator declarator: (field_identifier) @name) @merged)]) @definition.function
(preproc_function_def name: (_) @name) @definition.function
(type_definition type: (struct_specifier !name body: (_) @body) declarator: (type_identifier) @name) @definition.class
(struct_specifier name: (type_identifier) @name body: (_) @body) @definition.class
(union_specifier name: (type_identifier) @name body: (_) @body) @definition.class
; An enum is no scope in C, so it is defined by its name alone.
(enum_specifier name: (type_identifier) @name @definition.class body: (_))
(type_definition type: (struct_specifier name: (_) @type body: (_)) declarator: (type_identifier) @name @typed @definition.alias)
(type_definition type: (_ !body) @type declarator: [(type_identifier) @name @typed (pointer_declarator declarator: (type_identifier) @name @typed)]) @definition.alias
(type_definition declarator: (type_identifier) @name @definition.alias)
(function_declarator) @definition.closure

(preproc_def name: (_) @name) @definition.variable
(enumerator name: (_) @name) @definition.variable
(field_declaration type: (_) @type declarator: [(field_identifier) @name @typed (_ (field_identifier) @name @typed)]) @definition.variable
(declaration type: (_) @type declarator: [(identifier) @name @typed (_ declarator: (identifier) @name @typed) (init_declarator declarator: (_ . (identifier) @name @typed))]) @definition.variable
(parameter_declaration type: (_) @type declarator: [(identifier) @name @typed (_ (identifier) @name @typed)]) @definition.parameter

(function_definition type: (_) @type declarator: [(function_declarator declarator: (_) @typed) (_ (function_declarator declarator: (_) @typed))])
(field_declaration type: (_) @type declarator: [(function_declarator declarator: (_) @typed) (_ (function_declarator declarator: (_) @typed))])
(init_declarator declarator: [(identifier) @typed (_ (identifier) @typed)] value: (_) @value)

[(identifier) (type_identifier)] @reference
(field_expression argument: (_) @receiver field: (field_identifier) @name) @member
(call_expression function: (_) @callee) @call
(pointer_expression argument: (_) @inner) @same
(parenthesized_expression (_) @inner) @same
(subscript_expression argument: (_) @inner) @same

(preproc_include path: (_) @import.module @import.all)
