(class_declaration name: (_) @name body: (_)? @body) @definition.class
(interface_declaration name: (_) @name body: (_)? @body) @definition.class
(struct_declaration name: (_) @name body: (_)? @body) @definition.class
(record_declaration name: (_) @name body: (_)? @body) @definition.class
(enum_declaration name: (_) @name body: (_)? @body) @definition.class
(method_declaration returns: (_) @type name: (_) @name @typed body: (_)? @body) @definition.function
(constructor_declaration name: (_) @name body: (_)? @body) @definition.function
(local_function_statement name: (_) @name) @definition.function
(delegate_declaration name: (_) @name) @definition.function
[(lambda_expression) (accessor_declaration)] @definition.closure

(property_declaration type: (_) @type name: (_) @name @typed) @definition.variable
(field_declaration (variable_declaration (variable_declarator name: (_) @name))) @definition.variable
(enum_member_declaration name: (_) @name) @definition.variable
(record_declaration (parameter_list (parameter name: (_) @name) @definition.field))
(variable_declaration type: (_) @type (variable_declarator name: (_) @name @typed @definition.variable))
(variable_declarator name: (_) @typed (_) @value .)
(foreach_statement type: (_) @type left: (identifier) @name @definition.variable @typed right: (_) @value)
(parameter type: (_)? @type name: (_) @name @definition.parameter @typed)
(implicit_parameter) @name @definition.parameter
(type_parameter name: (_) @name @definition.parameter)
(base_list (_) @supertype)

(identifier) @reference
"this" @self
"base" @super
(member_access_expression expression: _ @receiver name: [(identifier) @name (generic_name (identifier) @name)]) @member
(conditional_access_expression condition: (_) @receiver (member_binding_expression name: (identifier) @name)) @member
(qualified_name qualifier: (_) @receiver name: [(identifier) @name (generic_name (identifier) @name)]) @member
(invocation_expression function: (_) @callee) @call
(object_creation_expression type: (_) @callee) @call
(primary_constructor_base_type type: (_) @callee) @call
(constructor_initializer "base" @callee) @call
(generic_name (identifier) @inner) @same
(await_expression (_) @inner) @same
(parenthesized_expression (_) @inner) @same
(element_access_expression expression: (_) @inner) @same
(argument name: (_) @ignore)

[(namespace_declaration name: (_) @package @import) (file_scoped_namespace_declaration name: (_) @package @import)]
(using_directive) @import
(using_directive !name (_) @import.module @import.all)
(using_directive name: (_) @import.alias (_) @import.module)
