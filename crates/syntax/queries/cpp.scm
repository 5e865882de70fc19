(function_definition declarator: (reference_declarator (function_declarator declarator: (_) @name) @merged) body: (_) @body) @definition.function
(field_declaration declarator: (reference_declarator (function_declarator declarator: (field_identifier) @name) @merged)) @definition.function
(class_specifier name: (type_identifier) @name body: (_) @body) @definition.class
(alias_declaration name: (_) @name @typed type: (_) @type) @definition.alias
(lambda_expression) @definition.closure
(template_declaration [(function_definition) (class_specifier) (struct_specifier)] @wrapped) @wrapper

(optional_parameter_declaration type: (_) @type declarator: [(identifier) @name @typed (_ (identifier) @name @typed)]) @definition.parameter
(type_parameter_declaration (type_identifier) @name @definition.parameter)
(for_range_loop type: (_) @type declarator: [(identifier) @name @typed @definition.variable (_ (identifier) @name @typed @definition.variable)] right: (_) @value)
(base_class_clause [(type_identifier) (template_type) (qualified_identifier)] @supertype)

(namespace_identifier) @reference
(this) @self
(qualified_identifier scope: (_) @receiver name: [(identifier) @name (type_identifier) @name (template_function name: (_) @name) (template_type name: (_) @name)]) @member
(field_expression argument: (_) @receiver field: (template_method name: (_) @name)) @member
(qualified_identifier name: (qualified_identifier) @inner) @same
(template_type name: (_) @inner) @same
(template_function name: (_) @inner) @same
(new_expression type: (_) @callee) @call
(declaration type: (_) @callee declarator: (init_declarator value: (argument_list))) @call
