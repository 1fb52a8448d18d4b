// Settings messages as dicts, by protobuf's reflection. So Python needs no protobuf of its own, and
// a new field needs no work here.
#include "native/settings.h"

#include <algorithm>
#include <cctype>

#include "job/syntax.h"
#include "model/layer/layer_types.h"
#include "model/settings.h"
#include "native/convert.h"
#include "singa-like/proto/job.pb.h"

namespace singa::python {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;
using Field = google::protobuf::FieldDescriptor;

bool MayVary(const Field* field) { return field->is_repeated() && IsInputShape(field->name()); }

// Element i of a list, or the only value.
Object ValueOf(const Message& conf, const Field* field, int i) {
  const Reflection& r = *conf.GetReflection();
  const bool list = field->is_repeated();
  switch (field->cpp_type()) {
    case Field::CPPTYPE_INT32:
      return ToPython(list ? r.GetRepeatedInt32(conf, field, i) : r.GetInt32(conf, field));
    case Field::CPPTYPE_INT64:
      return ToPython(list ? r.GetRepeatedInt64(conf, field, i) : r.GetInt64(conf, field));
    case Field::CPPTYPE_UINT32:
      return ToPython(list ? r.GetRepeatedUInt32(conf, field, i) : r.GetUInt32(conf, field));
    case Field::CPPTYPE_UINT64:
      if (MayVary(field) && r.GetRepeatedUInt64(conf, field, i) == kVaries) return ToPython(-1);
      return ToPython(list ? r.GetRepeatedUInt64(conf, field, i) : r.GetUInt64(conf, field));
    case Field::CPPTYPE_DOUBLE:
      return ToPython(list ? r.GetRepeatedDouble(conf, field, i) : r.GetDouble(conf, field));
    case Field::CPPTYPE_BOOL:
      return ToPython(list ? r.GetRepeatedBool(conf, field, i) : r.GetBool(conf, field));
    case Field::CPPTYPE_STRING:
      return ToPython(list ? r.GetRepeatedString(conf, field, i) : r.GetString(conf, field));
    case Field::CPPTYPE_ENUM:
      return ToPython((list ? r.GetRepeatedEnum(conf, field, i) : r.GetEnum(conf, field))->name());
    case Field::CPPTYPE_MESSAGE:
      return ToPython(list ? r.GetRepeatedMessage(conf, field, i) : r.GetMessage(conf, field));
    default:
      throw Error(fmt::format("{} has a type that no setting should", field->full_name()));
  }
}

std::vector<std::string> NamesOf(const google::protobuf::EnumDescriptor& type) {
  std::vector<std::string> names(type.value_count());
  for (int i = 0; std::string & name : names) name = type.value(i++)->name();
  return names;
}

int EnumNumber(const Field* field, const std::string& name) {
  const auto& type = *field->enum_type();
  for (int i = 0; i < type.value_count(); ++i) {
    if (ToLower(type.value(i)->name()) == ToLower(name)) return type.value(i)->number();
  }
  Reject("unknown value \"{}\"; {}", name, Suggest(name, NamesOf(type)));
}

// Appends to a list, or sets the only value.
void Put(const Object& value, const Field* field, Message* conf) {
  const Reflection& r = *conf->GetReflection();
  const bool list = field->is_repeated();
  const auto put = [&]<class T>(void (Reflection::*add)(Message*, const Field*, T) const,
                                void (Reflection::*set)(Message*, const Field*, T)
                                    const) { (r.*(list ? add : set))(conf, field, As<T>(value)); };
  switch (field->cpp_type()) {
    case Field::CPPTYPE_INT32:
      return put(&Reflection::AddInt32, &Reflection::SetInt32);
    case Field::CPPTYPE_INT64:
      return put(&Reflection::AddInt64, &Reflection::SetInt64);
    case Field::CPPTYPE_UINT32:
      return put(&Reflection::AddUInt32, &Reflection::SetUInt32);
    case Field::CPPTYPE_UINT64:
      if (MayVary(field) && PyObject_RichCompareBool(value.get(), ToPython(-1).get(), Py_EQ) == 1)
        return r.AddUInt64(conf, field, kVaries);
      return put(&Reflection::AddUInt64, &Reflection::SetUInt64);
    case Field::CPPTYPE_DOUBLE:
      return put(&Reflection::AddDouble, &Reflection::SetDouble);
    case Field::CPPTYPE_BOOL:
      return put(&Reflection::AddBool, &Reflection::SetBool);
    case Field::CPPTYPE_STRING:
      return list ? r.AddString(conf, field, As<std::string>(value))
                  : r.SetString(conf, field, As<std::string>(value));
    case Field::CPPTYPE_ENUM: {
      const int number = EnumNumber(field, As<std::string>(value));
      return list ? r.AddEnumValue(conf, field, number) : r.SetEnumValue(conf, field, number);
    }
    case Field::CPPTYPE_MESSAGE:
      return Read(value.get(), list ? r.AddMessage(conf, field) : r.MutableMessage(conf, field));
    default:
      throw Error(fmt::format("{} has a type that no setting should", field->full_name()));
  }
}

// Protobuf text, or one word that stands for `type`.
void ReadText(const Object& value, Message* conf) {
  const auto text = As<std::string>(value);
  const Field* type = conf->GetDescriptor()->FindFieldByName("type");
  const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  if (type != nullptr && !text.empty() && std::ranges::all_of(text, in_word))
    return Put(value, type, conf);
  MergeText(text, conf);
}

void Describe(const Descriptor& type, std::map<std::string, Object>* messages) {
  const std::string name = std::string(type.name());
  if (messages->contains(name)) return;
  const Object fields = (*messages)[name] = Own(PyDict_New());  // In the schema's order.
  const Message& blank =
      *google::protobuf::MessageFactory::generated_factory()->GetPrototype(&type);
  for (int i = 0; i < type.field_count(); ++i) {
    const Field* field = type.field(i);
    Object kind = ToPython("int");
    if (field->cpp_type() == Field::CPPTYPE_DOUBLE) kind = ToPython("float");
    if (field->cpp_type() == Field::CPPTYPE_BOOL) kind = ToPython("bool");
    if (field->cpp_type() == Field::CPPTYPE_STRING) kind = ToPython("str");
    if (field->enum_type() != nullptr) kind = ToPython(NamesOf(*field->enum_type()));
    if (field->message_type() != nullptr) {
      kind = ToPython(field->message_type()->name());
      Describe(*field->message_type(), messages);
    }
    const Object usual = field->has_default_value() ? ValueOf(blank, field, 0) : None();
    CallMethod(fields, "__setitem__", field->name(),
               Dict({{"type", kind}, {"repeated", field->is_repeated()}, {"default", usual}}));
  }
}

}  // namespace

Object ToPython(const Message& conf) {
  std::vector<const Field*> fields;
  conf.GetReflection()->ListFields(conf, &fields);
  Object dict = Own(PyDict_New());
  for (const Field* field : fields) {
    std::vector<Object> values(field->is_repeated() ? conf.GetReflection()->FieldSize(conf, field)
                                                    : 1);
    for (int i = 0; Object & value : values) value = ValueOf(conf, field, i++);
    CallMethod(dict, "__setitem__", field->name(),
               field->is_repeated() ? ToPython(values) : values[0]);
  }
  return dict;
}

// No message contains its own type, so this goes no deeper than the schema, whatever `object`
// holds.
void Read(PyObject* object, Message* out) {
  if (object == Py_None) return;
  if (PyUnicode_Check(object) != 0) return ReadText(Borrow(object), out);
  Require(PyDict_Check(object) != 0, "expected a dict of {}'s settings, got {}",
          out->GetDescriptor()->name(), Py_TYPE(object)->tp_name);
  for (const auto& entry : As<std::map<std::string, Object>>(Borrow(object))) {
    const Field* field = out->GetDescriptor()->FindFieldByName(entry.first);
    if (field == nullptr) Reject("{}", UnknownField(*out->GetDescriptor(), entry.first));
    const Object& value = entry.second;
    if (!value) continue;
    const bool several = field->is_repeated() && PySequence_Check(value.get()) != 0 &&
                         PyUnicode_Check(value.get()) == 0;
    At(entry.first, [&] {
      try {
        for (const Object& item : several ? ItemsOf(value.get()) : std::vector{value})
          Put(item, field, out);
      } catch (const PythonError& error) {
        if (!error.Is(PyExc_TypeError)) throw;
        Reject("{}", As<std::string>(Own(PyObject_Str(error.exception().get()))));
      }
    });
  }
}

Object Schema() {
  std::map<std::string, Object> messages;
  Describe(*JobConf::descriptor(), &messages);
  Describe(*ModelInfo::descriptor(), &messages);
  return ToPython(messages);
}

Object LayerTypes() {
  std::vector<Object> rows;
  for (const BuiltInLayerType& row : BuiltInLayerTypes()) {
    rows.push_back(Dict({{"type", row.type}, {"settings", row.settings}}));
  }
  return ToPython(rows);
}

}  // namespace singa::python
